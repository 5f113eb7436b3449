// A category or a process keeps its colour everywhere. The palettes are in style/theme.css.

const hues = 9;

/** Grey is for what nobody explains. */
const fixed = new Map<string, string>([
  ["malloc", "hue-0"],
  ["go", "hue-2"],
  ["java", "hue-4"],
  ["v8", "hue-6"],
  ["shared", "hue-1"],
  ["stacks", "hue-3"],
  ["page-tables", "hue-7"],
  ["anonymous", "grey"],
  ["(unattributed)", "grey"],
  ["heap-unclassified", "grey"],
  ["(other)", "grey-2"],
]);

const given = new Map<string, string>();
const next = { process: 0, category: 0 };
/** Other categories take first the hues that the fixed ones leave. */
const spare = [5, 8, 4, 6, 2, 3, 7, 1, 0];

/** Returns the CSS variable for "process:NAME" or "category:NAME". */
export function variableOf(hue: string): string {
  const family = hue.startsWith("process:") ? "process" : "category";
  const name = hue.slice(family.length + 1);
  let variable = given.get(hue) ?? (family === "category" || name === "(other)" ? fixed.get(name) : undefined);
  if (!variable) {
    const turn = next[family]++ % hues;
    variable = name.startsWith("(") && family === "category" ? "grey-2" : `hue-${family === "process" ? turn : spare[turn]}`;
    given.set(hue, variable);
  }
  return `--${variable}`;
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
