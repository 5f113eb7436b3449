import type { JSX } from "preact";
import { colourOf } from "../data/colour";
import { exactly, show } from "../data/format";
import type { Column, History } from "../data/types";
import { Anchor, Swatch } from "../parts/controls";
import { trendOf } from "../parts/facts";
import { Icon } from "../parts/icon";
import type { Line } from "./lines";

function Sparkline({ values, colour }: { values: (number | null)[]; colour: string }): JSX.Element {
  const known = values.map((value) => value ?? 0);
  const [low, high] = [Math.min(0, ...known), Math.max(1, ...known)];
  const point = (value: number, i: number) =>
    `${((i / (values.length - 1)) * 100).toFixed(1)} ${(17 - ((value - low) / (high - low)) * 16).toFixed(1)}`;
  const line = values
    .map((value, i) => (value === null ? "" : `${(values[i - 1] ?? null) === null ? "M" : "L"}${point(value, i)}`))
    .join("");
  return (
    <svg class="sparkline" viewBox="0 0 100 18" preserveAspectRatio="none" aria-hidden="true" style={{ color: colour }}>
      <path class="area" d={`M${point(0, 0)}L${known.map(point).join("L")}L${point(0, values.length - 1)}`} />
      <path d={line} />
    </svg>
  );
}

function Content({
  line: { row, key, hue },
  column,
  index,
  history,
}: {
  line: Line;
  column: Column;
  index: number;
  history?: History;
}): JSX.Element | null {
  const value = row.cells[index];
  const colour = hue ? colourOf(hue) : row.name.startsWith("(") ? "var(--grey)" : "var(--hue-0)";
  if (column.kind === "history") {
    const values = history && Object.hasOwn(history, key) ? history[key] : undefined;
    return values && values.length > 1 ? <Sparkline values={values} colour={colour} /> : null;
  }
  if (column.kind === "share") {
    if (typeof value !== "number") return null;
    return (
      <>
        <span class="meter">
          <i style={{ width: `${Math.min(Math.max(value, 0), 1) * 100}%`, background: colour }} />
        </span>
        <span class="percent">{show("share", value)}</span>
      </>
    );
  }
  const isEstimate = row.estimated && !column.exact && typeof value === "number" && value !== 0 && column.kind !== "id";
  const text = (isEstimate ? "~" : "") + show(column.kind, value, row.unit);
  if (!column.opens || !row.link || !value) return <>{text}</>;
  return (
    <Anchor to={{ ...row.link, ...column.opens }} tabIndex={-1}>
      {text}
    </Anchor>
  );
}

interface Props {
  line: Line;
  columns: Column[];
  history?: History;
  /** Its place among all rows, from 1. */
  index: number;
  selected?: boolean;
  onSelect?: () => void;
  onToggle?: () => void;
}

export const startsGroup = (columns: Column[], index: number): boolean => index > 0 && columns[index]?.group !== columns[index - 1]?.group;

export function GridRow({ line, columns, history, index, selected, onSelect, onToggle }: Props): JSX.Element {
  const { row, depth, open } = line;
  const toggle = (event: Event) => {
    event.stopPropagation();
    onToggle?.();
  };
  return (
    <tr
      data-key={line.key}
      aria-rowindex={index}
      aria-level={depth + 1}
      aria-expanded={open}
      aria-selected={selected}
      onClick={onSelect}
      onDblClick={onToggle}
    >
      <th scope="row" class="name" style={{ "--depth": Math.min(depth, 24) + Number(Boolean(line.hue && !row.hue)) }}>
        {open === undefined ? (
          <span class="twisty" />
        ) : (
          <button
            type="button"
            class="twisty"
            tabIndex={-1}
            aria-label={open ? "Fold" : "Unfold"}
            onClick={toggle}
            onDblClick={(event) => event.stopPropagation()}
          >
            <Icon name="right" />
          </button>
        )}
        {row.hue && <Swatch hue={row.hue} />}
        <span class={row.name.startsWith("(") ? "label closing" : "label"} title={row.name}>
          {row.link ? (
            <Anchor to={row.link} tabIndex={-1}>
              {row.name}
            </Anchor>
          ) : (
            row.name
          )}
        </span>
        {row.details?.some(({ facts }) => facts.some((fact) => fact.link?.row)) && (
          <span class="badge" title="Shares a block; select it to see with whom">
            <Icon name="link" />
          </span>
        )}
        {row.why && (
          <span class="badge warning" title={row.why}>
            <Icon name="warning" />
          </span>
        )}
        {row.tag && <small title={row.tag}>{row.tag}</small>}
      </th>
      {columns.map((column, i) => {
        const value = row.cells[i] ?? null;
        const classes = [column.kind, trendOf(column.kind, value), value ? "" : "nothing", startsGroup(columns, i) ? "starts" : ""];
        return (
          <td
            key={column.name}
            class={classes.join(" ")}
            data-column={column.name}
            data-value={value ?? undefined}
            title={value === null ? row.why : exactly(column.kind, value, row.unit)}
          >
            <Content line={line} column={column} index={i} history={history} />
          </td>
        );
      })}
    </tr>
  );
}
