// Which dumps the panels show.
import type { State } from "./state";
import type { Outline, Overview, Params } from "./types";

export interface Selection {
  at?: number;
  /** The earlier end of a range, or the dump of the first of two files. */
  since?: number;
}

function dumpIn(outline: Outline, text: string | undefined): number | undefined {
  const dump = Number(text);
  return Number.isInteger(dump) && dump >= 0 && dump < outline.times.length ? dump : undefined;
}

export function selectionOf({ outline, before, live }: Overview, state: State): Selection {
  const usual = live?.running ? outline.times.length - 1 : outline.opening;
  const at = dumpIn(outline, state.at) ?? (usual < 0 ? undefined : usual);
  if (before) return { at, since: dumpIn(before, state.since) ?? (before.opening < 0 ? undefined : before.opening) };
  const since = dumpIn(outline, state.since);
  return { at, since: since === at ? undefined : since };
}

export const paramsOf = ({ at, since }: Selection): Params => ({ at: String(at ?? ""), since: String(since ?? "") });

/** Returns the place in a sorted list that is nearest to a value. */
export function nearest(length: number, valueAt: (index: number) => number, value: number): number {
  let [low, high] = [0, length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (valueAt(middle) + valueAt(middle + 1) < 2 * value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Returns the dump nearest to a time, among some or all. */
export function dumpNear({ times }: Outline, seconds: number, among?: number[]): number {
  const dumpAt = (index: number) => among?.[index] ?? index;
  return dumpAt(nearest((among ?? times).length, (index) => times[dumpAt(index)] ?? 0, seconds));
}

/** Moves to the next or the previous dump that can be shown. */
export function stepped({ outline, exported, before }: Overview, { at, since }: Selection, by: 1 | -1): Params | undefined {
  if (at === undefined) return undefined;
  const among = since === undefined || before ? exported?.dumps : exported?.ends;
  const next = among ? among[among.indexOf(at) + by] : at + by;
  if (next === undefined || outline.times[next] === undefined || (!before && since !== undefined && next <= since)) return undefined;
  return { at: String(next) };
}

const details: Record<string, string> = { b: "counters only", l: "light", d: "detailed" };
const triggers: Record<string, string> = { p: "", k: "at a peak", e: "on request", x: "at the end" };

export const describeDump = (outline: Outline, dump: number): string =>
  [details[outline.details[dump] ?? ""], triggers[outline.triggers[dump] ?? ""]].filter(Boolean).join(", ");
