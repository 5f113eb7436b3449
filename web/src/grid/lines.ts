// Turns a tree table's rows into the lines that are on show.
import { show } from "../data/format";
import type { Cell, Row, TreeTable } from "../data/types";

export interface Line {
  row: Row;
  key: string;
  depth: number;
  /** Undefined for a leaf. */
  open?: boolean;
  hue?: string;
}

export interface Order {
  /** -1 is the name. */
  column: number;
  falling: boolean;
}

export interface Arrangement {
  /** What the reader opened or closed. */
  toggled: { get(key: string): boolean | undefined };
  search: string;
  order?: Order;
}

const keyOf = (row: Row, parent: string): string => row.key ?? (parent ? `${parent}/${row.name}` : row.name);

function sorted(rows: Row[], order: Order | undefined): Row[] {
  if (!order || rows.length < 2) return rows;
  const cellOf = (row: Row): Cell => (order.column < 0 ? row.name : (row.cells[order.column] ?? null));
  return rows.toSorted((first, second) => {
    const [a, b] = [cellOf(first), cellOf(second)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return (a < b ? -1 : Number(a > b)) * (order.falling ? -1 : 1);
  });
}

/** Returns each row that matches or holds a match, and whether it holds one. */
function matching(rows: Row[], search: string): Map<Row, boolean> {
  const found = new Map<Row, boolean>();
  const pattern = new RegExp(search.replace(/[^\w\s]/g, "\\$&"), "i");
  const has = (text: Cell | undefined) => typeof text === "string" && pattern.test(text);
  const visit = (row: Row): boolean => {
    let holds = false;
    for (const child of row.children ?? []) holds = visit(child) || holds;
    const isFound = holds || has(row.name) || has(row.tag) || row.cells.some(has);
    if (isFound) found.set(row, holds);
    return isFound;
  };
  rows.forEach(visit);
  return found;
}

export function linesOf(rows: Row[], { toggled, search, order }: Arrangement): Line[] {
  const lines: Line[] = [];
  const add = (siblings: Row[], parent: Line | undefined, found: Map<Row, boolean> | undefined) => {
    for (const row of sorted(found ? siblings.filter((sibling) => found.has(sibling)) : siblings, order)) {
      const line: Line = { row, key: keyOf(row, parent?.key ?? ""), depth: parent ? parent.depth + 1 : 0, hue: row.hue ?? parent?.hue };
      lines.push(line);
      if (!row.children) continue;
      line.open = toggled.get(line.key) ?? (found ? found.get(row) : row.open) ?? false;
      // All that lies below a match belongs to it.
      if (line.open) add(row.children, line, found?.get(row) ? found : undefined);
    }
  };
  add(rows, undefined, search ? matching(rows, search) : undefined);
  return lines;
}

/** Returns the rows from a root down to the one with a key. A path may end inside a row that merges several. */
export function trailTo(rows: Row[], key: string, parent = ""): { row: Row; key: string }[] | undefined {
  for (const row of rows) {
    const own = keyOf(row, parent);
    if (own === key || (parent.length < key.length && own.startsWith(`${key}/`))) return [{ row, key: own }];
    const rest = row.children && (row.key !== undefined || key.startsWith(own)) ? trailTo(row.children, key, own) : undefined;
    if (rest) return [{ row, key: own }, ...rest];
  }
  return undefined;
}

/** Writes the lines as a tree that survives pasting: values first, then the name. */
export function asText(table: TreeTable, lines: Line[]): string {
  const shown = [...table.columns.entries()].filter(([, column]) => column.kind !== "history");
  const isLast: boolean[] = [];
  const continues: boolean[] = [];
  for (let place = lines.length - 1; place >= 0; place--) {
    const depth = lines[place]?.depth ?? 0;
    isLast[place] = !continues[depth];
    continues.length = depth;
    continues[depth] = true;
  }
  const stems = [""];
  const cellsOf = (row: Row, name: string) => [
    ...shown.map(([i, { kind }]) => show(kind, row.cells[i], row.unit)),
    row.tag ? `${name}  ${row.tag}` : name,
  ];
  const grid = [
    [...shown.map(([, column]) => column.title), table.heading],
    ...(table.total ? [cellsOf(table.total, table.total.name)] : []),
    ...lines.map(({ row, depth }, place) => {
      const stem = stems[depth] ?? "";
      stems[depth + 1] = depth === 0 ? "" : stem + (isLast[place] ? "   " : "│  ");
      return cellsOf(row, (depth === 0 ? "" : stem + (isLast[place] ? "└─ " : "├─ ")) + row.name);
    }),
  ];
  const widths = shown.map((_, i) => grid.reduce((width, cells) => Math.max(width, cells[i]?.length ?? 0), 0));
  const pad = (cell: string, i: number) => (shown[i]?.[1].kind === "text" ? cell.padEnd(widths[i] ?? 0) : cell.padStart(widths[i] ?? 0));
  return `${grid.map((cells) => cells.map(pad).join("  ")).join("\n")}\n`;
}
