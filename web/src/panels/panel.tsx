// What the tabs have in common: a toolbar, a table, a side pane and notes.
import type { ComponentChildren, JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import type { Fetched } from "../data/response";
import { adjust, type State } from "../data/state";
import type { Findings, History, Overview, Params, Row, TreeTable } from "../data/types";
import { Grid } from "../grid/grid";
import { trailTo } from "../grid/lines";
import { Copy, Search } from "../parts/controls";
import { Sections } from "../parts/facts";
import { Icon } from "../parts/icon";
import { EmptyNotice, emptyStateFor, Notes } from "../parts/notices";

export interface PanelProps {
  overview: Overview;
  state: State;
  /** The selected dumps, as parameters of a request. */
  dumps: Params;
  findings: Fetched<Findings>;
}

export function SidePane({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }): JSX.Element {
  return (
    <aside class="pane">
      <header>
        <h2>{title}</h2>
        <button type="button" class="quiet" aria-label="Close" onClick={onClose}>
          <Icon name="close" />
        </button>
      </header>
      {children}
    </aside>
  );
}

interface Props {
  response: Fetched<TreeTable>;
  state: State;
  tools?: ComponentChildren;
  history?: History;
  /** These stand to the left and to the right of the table. */
  lead?: ComponentChildren;
  pane?: ComponentChildren;
  busy?: boolean;
  /** What else changes when a row is selected. */
  selects?(row: Row): Params;
}

export function TreeTablePanel({
  response: { data: table, error, busy },
  state,
  tools,
  history,
  lead,
  pane,
  busy: otherBusy,
  selects,
}: Props): JSX.Element {
  const text = useRef(() => "");
  const empty = error ? emptyStateFor(error) : table?.empty;
  const selected = useMemo(() => (table && state.row ? trailTo(table.rows, state.row)?.at(-1) : undefined), [table, state.row]);
  const row = selected?.row;
  return (
    <div class="panel" role="tabpanel" aria-busy={busy || otherBusy}>
      <div class="bar">
        {tools}
        <span class="gap" />
        {!empty && <Search value={state.search ?? ""} />}
        {!empty && <Copy label="Copy the table as text" text={() => text.current()} />}
      </div>
      {empty && <EmptyNotice empty={empty} />}
      {!empty && table && (
        <div class="split">
          {lead}
          <Grid
            key={table.heading + table.columns[0]?.name}
            table={table}
            search={state.search ?? ""}
            selected={state.row}
            history={history}
            text={text}
            onSelect={(key, chosen) => adjust({ row: key, ...selects?.(chosen) })}
          />
          {pane}
          {!pane && row && (row.details || row.why) && (
            <SidePane title={row.key === undefined ? (selected?.key ?? "") : row.name} onClose={() => adjust({ row: "" })}>
              {row.why && <Notes notes={[{ text: row.why, warning: true }]} />}
              <Sections sections={row.details ?? []} />
            </SidePane>
          )}
        </div>
      )}
      <Notes notes={table?.notes} />
    </div>
  );
}
