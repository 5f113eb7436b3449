// A tree of rows, of which only the visible ones are drawn.
import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { navigate } from "../data/state";
import type { Column, History, Kind, Row, TreeTable } from "../data/types";
import { Swatch } from "../parts/controls";
import { useSize } from "../parts/hooks";
import { asText, type Line, linesOf, type Order, trailTo } from "./lines";
import { GridRow, startsGroup } from "./row";

type Toggled = ReadonlyMap<string, boolean>;
const untouched: Toggled = new Map();

const rowHeight = 28;
const margin = 6;
const widths: Record<Kind, number> = {
  text: 0,
  id: 72,
  count: 88,
  bytes: 88,
  change: 100,
  "count-change": 92,
  seconds: 80,
  flag: 64,
  share: 112,
  history: 128,
};

function widthOf(table: TreeTable, column: Column, index: number): number {
  const title = Math.min(column.title.length, 18) * 6.6 + (column.hue ? 34 : 22);
  if (column.kind !== "text") return Math.max(widths[column.kind], title);
  const longest = table.rows.slice(0, 200).reduce((most, row) => Math.max(most, String(row.cells[index] ?? "").length), 4);
  return Math.max(Math.min(longest, 60) * 7.4 + 24, title + 8);
}

const stretches = (column?: Column): boolean => column?.kind === "share" || column?.kind === "history";

function Groups({ columns }: { columns: Column[] }): JSX.Element | null {
  if (!columns.some((column) => column.group)) return null;
  return (
    <tr class="groups">
      <td class="name" />
      {columns.map(({ name, group }, i) =>
        i > 0 && !startsGroup(columns, i) ? null : (
          <th
            key={name}
            scope="colgroup"
            class={i > 0 ? "starts" : ""}
            style={{ gridColumn: `span ${columns.filter((column) => column.group === group).length}` }}
          >
            {group}
          </th>
        ),
      )}
    </tr>
  );
}

function Titles({ table, order, onOrder }: { table: TreeTable; order?: Order; onOrder(order?: Order): void }): JSX.Element {
  const title = (index: number, column: Omit<Column, "kind">, kind: string) => {
    const fallsFirst = kind !== "name" && kind !== "text";
    const falling = order?.column === index ? order.falling : undefined;
    // The third click brings back the table's own order.
    const next =
      falling === undefined
        ? { column: index, falling: fallsFirst }
        : falling === fallsFirst
          ? { column: index, falling: !falling }
          : undefined;
    return (
      <th
        key={column.name}
        scope="col"
        class={startsGroup(table.columns, index) ? `${kind} starts` : kind}
        aria-sort={falling === undefined ? undefined : falling ? "descending" : "ascending"}
      >
        <button type="button" title={column.help ?? column.title} disabled={kind === "history"} onClick={() => onOrder(next)}>
          {column.hue && <Swatch hue={column.hue} />}
          <span>{column.title}</span>
        </button>
      </th>
    );
  };
  return (
    <tr class="titles">
      {title(-1, { name: "", title: table.heading }, "name")}
      {table.columns.map((column, i) => title(i, column, column.kind))}
    </tr>
  );
}

export interface GridProps {
  table: TreeTable;
  search: string;
  /** The key of the selected row, which is unfolded and scrolled to. */
  selected?: string;
  onSelect(key: string, row: Row): void;
  history?: History;
  /** Gets the function that writes what is on show as text. */
  text: RefObject<() => string>;
}

export function Grid({ table, search, selected, onSelect, history, text }: GridProps): JSX.Element {
  const scroller = useRef<HTMLDivElement>(null);
  const { height } = useSize(scroller);
  const [top, setTop] = useState(0);
  const [order, setOrder] = useState<Order>();
  // A search unfolds its matches, whatever was folded before; that comes back afterwards.
  const [folds, setFolds] = useState<Record<"plain" | "found", Toggled> & { search: string }>({
    plain: untouched,
    found: untouched,
    search,
  });
  const toggled = !search ? folds.plain : folds.search === search ? folds.found : untouched;
  const setToggled = (next: Toggled) => setFolds(search ? { ...folds, found: next, search } : { ...folds, plain: next });
  const lines = useMemo(() => linesOf(table.rows, { toggled, search, order }), [table, toggled, search, order]);
  const trail = useMemo(() => (selected ? trailTo(table.rows, selected) : undefined), [table, selected]);
  const { key: selectedKey, row: selectedRow } = trail?.at(-1) ?? {};
  const cursor = useMemo(() => (selectedRow ? lines.findIndex((line) => line.row === selectedRow) : -1), [lines, selectedRow]);
  text.current = () => asText(table, lines);

  const revealed = useRef<string>(undefined);
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box || !trail || revealed.current === selectedKey) return;
    const closed = trail.slice(0, -1).filter(({ key }) => !toggled.get(key));
    if (cursor < 0 && closed.length > 0) return setToggled(new Map([...toggled, ...closed.map(({ key }) => [key, true] as const)]));
    revealed.current = selectedKey;
    const room = box.clientHeight - (box.querySelector("thead")?.clientHeight ?? 0) - rowHeight;
    const off = Math.max(cursor * rowHeight - room - box.scrollTop, box.scrollTop - cursor * rowHeight);
    if (cursor < 0 || off <= 0) return;
    box.scrollTop =
      off > 2 * rowHeight
        ? cursor * rowHeight - room / 3
        : Math.min(Math.max(box.scrollTop, cursor * rowHeight - room), cursor * rowHeight);
  });

  const toggle = (line: Line) => line.open !== undefined && setToggled(new Map(toggled).set(line.key, !line.open));
  const unfoldAll = (line: Line) => {
    const below = linesOf([{ ...line.row, key: line.key }], { toggled: { get: () => true }, search: "" }).filter(({ open }) => open);
    setToggled(new Map([...toggled, ...below.map(({ key }) => [key, true] as const)]));
  };
  const select = (place: number) => {
    const line = lines[Math.min(Math.max(place, 0), lines.length - 1)];
    if (line) onSelect(line.key, line.row);
  };
  const walk = (event: KeyboardEvent) => {
    const line = lines[cursor];
    const page = Math.floor(height / rowHeight) - 3;
    const moves: Record<string, () => void> = {
      ArrowDown: () => select(cursor + 1),
      ArrowUp: () => select(cursor - 1),
      PageDown: () => select(cursor + page),
      PageUp: () => select(cursor - page),
      Home: () => select(0),
      End: () => select(lines.length),
      ArrowRight: () => (line?.open === false ? toggle(line) : select(cursor + 1)),
      ArrowLeft: () =>
        line?.open ? toggle(line) : line?.depth && select(lines.findLastIndex(({ depth }, i) => i < cursor && depth < line.depth)),
      Enter: () => (line?.row.link ? navigate(line.row.link) : line && toggle(line)),
      "*": () => line && unfoldAll(line),
    };
    if (!moves[event.key] || (event.key === "Enter" && event.target !== event.currentTarget)) return;
    event.preventDefault();
    moves[event.key]?.();
  };

  const first = Math.max(Math.min(Math.floor(top / rowHeight), lines.length - Math.floor(height / rowHeight)) - margin, 0);
  const visible = lines.slice(first, first + Math.ceil(height / rowHeight) + 2 * margin);
  const tracks = useMemo(() => table.columns.map((column, i) => widthOf(table, column, i)), [table]);
  // Bars and sparklines take up some of the spare width, which keeps the values near their names.
  const nameTrack = `minmax(var(--name), 2fr)`;
  const layout = {
    "--tracks": [nameTrack, ...tracks.map((width, i) => (stretches(table.columns[i]) ? `minmax(${width}px, 1fr)` : `${width}px`))].join(
      " ",
    ),
    "--values": `${tracks.reduce((sum, width) => sum + width, 0)}px`,
  };
  return (
    <div class="grid" ref={scroller} onScroll={(event) => setTop(event.currentTarget.scrollTop)}>
      <table
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: ARIA's pattern for a tree grid is a table with this role
        role="treegrid"
        tabIndex={0}
        aria-label={table.heading}
        aria-rowcount={lines.length}
        style={layout}
        onKeyDown={walk}
      >
        <thead>
          <Groups columns={table.columns} />
          <Titles table={table} order={order} onOrder={setOrder} />
          {table.total && <GridRow line={{ row: table.total, key: "", depth: 0 }} columns={table.columns} history={history} index={1} />}
        </thead>
        <tbody style={{ height: `${lines.length * rowHeight}px`, paddingTop: `${first * rowHeight}px` }}>
          {visible.map((line, i) => (
            <GridRow
              key={i}
              line={line}
              columns={table.columns}
              history={history}
              index={first + i + 2}
              selected={first + i === cursor}
              onSelect={() => select(first + i)}
              onToggle={() => toggle(line)}
            />
          ))}
        </tbody>
      </table>
      {lines.length === 0 && <p class="no-match">{search ? `Nothing matches “${search}”.` : "There are no rows."}</p>}
    </div>
  );
}
