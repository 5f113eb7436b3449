// Where the boxes of a flame graph lie.
import type { Flame } from "../data/types";

export interface Box {
  node: number;
  /** As parts of the graph's width. */
  left: number;
  width: number;
}

export interface Layout {
  /** The boxes of each depth, from left to right. */
  levels: Box[][];
  parents: Int32Array;
  /** The node that fills the width. */
  zoomed: number;
}

export const nameOf = (flame: Flame, node: number): string => flame.functions[flame.function[node] ?? 0] ?? "";

function parentsOf({ depth }: Flame): Int32Array {
  const open: number[] = [];
  return Int32Array.from(depth, (level, node) => {
    open[level] = node;
    return open[level - 1] ?? -1;
  });
}

/** Returns the nodes from below the root down to one. */
export function chainTo(parents: Int32Array, node: number): number[] {
  const chain: number[] = [];
  for (let at = node; at > 0; at = parents[at] ?? 0) chain.push(at);
  return chain.reverse();
}

/** zoom is the names on the way to a node; as much of it as exists is followed. */
export function layOut(flame: Flame, zoom: string[]): Layout {
  const parents = parentsOf(flame);
  let zoomed = 0;
  for (let node = 1; node < parents.length; node++) {
    if (parents[node] === zoomed && nameOf(flame, node) === zoom[flame.depth[zoomed] ?? 0]) zoomed = node;
  }
  const levels: Box[][] = [0, ...chainTo(parents, zoomed)].map((node) => [{ node, left: 0, width: 1 }]);
  const base = levels.length - 1;
  const whole = flame.width[zoomed] || 1;
  const nextLeft: number[] = [];
  for (let node = zoomed + 1; (flame.depth[node] ?? 0) > base; node++) {
    const depth = flame.depth[node] ?? 0;
    const box = { node, left: nextLeft[depth] ?? 0, width: (flame.width[node] ?? 0) / whole };
    nextLeft[depth] = box.left + box.width;
    nextLeft[depth + 1] = box.left;
    levels[depth] ??= [];
    levels[depth].push(box);
  }
  return { levels, parents, zoomed };
}

/** An exported page has no server to add up a search, so it adds the outermost matches that it holds. */
export function matchedIn(flame: Flame, matches: boolean[]): number {
  let [sum, inside] = [0, Number.POSITIVE_INFINITY];
  flame.depth.forEach((depth, node) => {
    if (depth > inside) return;
    const isMatch = node > 0 && matches[flame.function[node] ?? 0];
    inside = isMatch ? depth : Number.POSITIVE_INFINITY;
    if (isMatch) sum += (flame.value[node] ?? 0) - (flame.before?.[node] ?? 0);
  });
  return sum;
}
