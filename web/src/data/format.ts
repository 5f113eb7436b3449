// Sizes and times are written as internal/units writes them.
import type { Cell, Kind } from "./types";

const minus = "−";
export const dash = "–";

export function bytes(amount: number): string {
  let value = Math.abs(amount);
  const sign = amount < 0 ? minus : "";
  if (value < 1000) return `${sign}${Math.round(value)} B`;
  let unit = 0;
  for (value /= 1024; value >= 999.5; value /= 1024) unit++;
  return `${sign}${fixed(value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} ${"KMGTPE"[unit]}iB`;
}

/** Rounds an exact half to even, as Go does. Sizes are often such halves. */
function fixed(value: number, decimals: number): string {
  const scaled = value * 10 ** decimals;
  const isHalf = scaled % 1 === 0.5 && (value * 8) % 1 === 0;
  return (isHalf ? (2 * Math.round(scaled / 2)) / 10 ** decimals : value).toFixed(decimals);
}

const grouped = new Intl.NumberFormat("en-US");
export const count = (amount: number): string => grouped.format(amount).replace("-", minus);

const two = (value: number): string => String(Math.floor(value)).padStart(2, "0");

export function clock(seconds: number): string {
  const whole = Math.round(seconds);
  return whole < 3600
    ? `${Math.floor(whole / 60)}:${two(whole % 60)}`
    : `${Math.floor(whole / 3600)}:${two((whole / 60) % 60)}:${two(whole % 60)}`;
}

export function time(seconds: number): string {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(seconds < 9.995 ? 2 : 1)} s`;
  return clock(seconds);
}

export function percent(share: number): string {
  const size = Math.abs(share) * 100;
  if (size > 0 && size < 0.05) return "<0.1%";
  return `${share < 0 ? minus : ""}${size.toFixed(size < 9.95 && size > 0 ? 1 : 0)}%`;
}

export const isChange = (kind: Kind): boolean => kind === "change" || kind === "count-change";
export const changeOf = (kind: Kind): Kind => (kind === "bytes" ? "change" : "count-change");
const isSize = (kind: Kind): boolean => kind === "bytes" || kind === "change";

/** Writes a cell. With a unit, what would be bytes is a number of that unit. */
export function show(kind: Kind, value: Cell | undefined, unit?: string): string {
  if (value === null || value === undefined) return dash;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "string") return value;
  const plus = isChange(kind) && value > 0 ? "+" : "";
  if (isSize(kind)) return plus + (!unit ? bytes(value) : unit === "percent" ? `${count(value / 100)}%` : count(value));
  if (kind === "seconds") return time(value);
  if (kind === "share") return percent(value);
  return kind === "id" ? String(value) : plus + count(value);
}

/** What hovering over a cell says. */
export function exactly(kind: Kind, value: Cell | undefined, unit?: string): string | undefined {
  if (typeof value !== "number") return typeof value === "string" ? value : undefined;
  if (isSize(kind)) return unit === "percent" ? undefined : `${count(value)} ${unit ?? "bytes"}`;
  return kind === "seconds" ? `${value} s` : undefined;
}
