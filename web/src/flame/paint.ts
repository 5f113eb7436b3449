import { paint } from "../data/colour";
import { changeOf, show } from "../data/format";
import type { Flame } from "../data/types";
import { type Layout, nameOf } from "./layout";

export const levelHeight = 22;
/** The widths in pixels from which a box is drawn, has a gap beside it, and has a label. */
const minWidth = { drawn: 0.4, gap: 3, label: 32 };
/** The net change, as a part of all changes in a box, from which its colour is pale and strong. */
const minLean = { pale: 0.1, strong: 0.6 };

export interface Palette {
  modules: string[];
  /** From the steepest fall to the steepest rise. */
  changes: string[];
  plain: string;
  faded: string;
  match: string;
  ink: string;
  fadedInk: string;
  font: string;
}

export function readPalette(): Palette {
  return {
    modules: Array.from({ length: 9 }, (_, hue) => paint(`--flame-${hue}`)),
    changes: ["--fall-2", "--fall-1", "--flame-plain", "--rise-1", "--rise-2"].map(paint),
    plain: paint("--flame-plain"),
    faded: paint("--flame-faded"),
    match: paint("--flame-match"),
    ink: paint("--text"),
    fadedInk: paint("--muted"),
    font: `12px ${getComputedStyle(document.body).fontFamily}`,
  };
}

const moduleHues = new Map<string, number>();

/** The functions of one library or package share a colour, and keep it. */
function fillOf(flame: Flame, node: number, palette: Palette): string | undefined {
  if (flame.before) {
    const lean = ((flame.value[node] ?? 0) - (flame.before[node] ?? 0)) / (flame.width[node] || 1);
    return palette.changes[2 + Math.sign(lean) * (Math.abs(lean) > minLean.strong ? 2 : Math.abs(lean) > minLean.pale ? 1 : 0)];
  }
  const module = flame.modules[flame.function[node] ?? 0];
  if (!module) return palette.plain;
  if (!moduleHues.has(module)) moduleHues.set(module, moduleHues.size % palette.modules.length);
  return palette.modules[moduleHues.get(module) ?? 0];
}

export function amountOf(flame: Flame, node: number): string {
  const value = flame.value[node] ?? 0;
  return (
    (flame.sampled ? "~" : "") + (flame.before ? show(changeOf(flame.kind), value - (flame.before[node] ?? 0)) : show(flame.kind, value))
  );
}

export interface Scene {
  flame: Flame;
  layout: Layout;
  palette: Palette;
  /** By function; absent without a search. */
  matches?: boolean[];
  /** The function that is selected in the table. */
  marked?: string;
  width: number;
  height: number;
  scroll: number;
}

function label(context: CanvasRenderingContext2D, name: string, amount: string, x: number, y: number, room: number): void {
  let text = name;
  let width = context.measureText(text).width;
  while (width > room && text.length > 2) {
    text = `${name.slice(0, Math.max(Math.min(Math.floor((text.length * room) / width), text.length - 1) - 1, 1))}…`;
    width = context.measureText(text).width;
  }
  context.fillText(text, x, y);
  if (width + 8 + context.measureText(amount).width > room) return;
  context.globalAlpha = 0.68;
  context.fillText(amount, x + width + 8, y);
  context.globalAlpha = 1;
}

export function draw(canvas: HTMLCanvasElement, { flame, layout, palette, matches, marked, width, height, scroll }: Scene): void {
  const context = canvas.getContext("2d");
  if (!context) return;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: palette.font, textBaseline: "middle", strokeStyle: palette.ink, lineWidth: 1.5 });
  const base = flame.depth[layout.zoomed] ?? 0;
  for (let depth = Math.floor(scroll / levelHeight); depth * levelHeight < scroll + height; depth++) {
    const y = depth * levelHeight - scroll;
    for (const box of layout.levels[depth] ?? []) {
      const [x, length] = [box.left * width, box.width * width];
      if (length < minWidth.drawn) continue;
      const isMatch = matches?.[flame.function[box.node] ?? 0] && box.node > 0;
      const isFaded = !isMatch && (matches !== undefined || depth < base);
      context.fillStyle =
        (isMatch && !flame.before ? palette.match : isFaded ? palette.faded : fillOf(flame, box.node, palette)) ?? palette.plain;
      const inner = length > minWidth.gap ? length - 1 : length;
      context.fillRect(x, y, inner, levelHeight - 1);
      if (marked === nameOf(flame, box.node)) context.strokeRect(x + 0.75, y + 0.75, inner - 1.5, levelHeight - 2.5);
      if (length < minWidth.label) continue;
      context.fillStyle = isFaded ? palette.fadedInk : palette.ink;
      label(context, nameOf(flame, box.node), amountOf(flame, box.node), x + 6, y + levelHeight / 2, length - 12);
    }
  }
}
