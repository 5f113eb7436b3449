// A category or a process keeps its colour everywhere. The colours themselves are in style/theme.css.
import type { Palette } from "./types";

const hues = 9;

/** The variable of each hue that has one so far. Grey is for what nobody explains. */
const given = new Map([
  ["category:anonymous", "grey"],
  ["category:(unattributed)", "grey"],
  ["category:(other)", "grey-2"],
  ["process:(other)", "grey-2"],
]);
const next = { process: 0, category: 0 };
let spare: number[] = [];

/** Takes over the colours that the server has chosen. What has a colour already keeps it. */
export function adopt(palette: Palette): void {
  for (const [name, colour] of Object.entries(palette.categories)) {
    if (!given.has(`category:${name}`)) given.set(`category:${name}`, `hue-${colour}`);
  }
  spare = palette.spare;
  palette.first.forEach(variableOf);
}

function nextVariable(hue: string): string {
  if (hue.startsWith("process:")) return `hue-${next.process++ % hues}`;
  const colour = spare[next.category++ % spare.length];
  return hue.startsWith("category:(") ? "grey-2" : `hue-${colour}`;
}

/** Returns the CSS variable for "process:NAME" or "category:NAME". */
export function variableOf(hue: string): string {
  if (!given.has(hue)) given.set(hue, nextVariable(hue));
  return `--${given.get(hue)}`;
}

export const colourOf = (hue: string): string => `var(${variableOf(hue)})`;

/** Resolves a variable for a canvas, which cannot. */
export function paint(variable: string): string {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(${variable})`;
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour;
}
