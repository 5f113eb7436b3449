// What the tabs have in common: a toolbar, a table, a side pane and notes.
import type { ComponentChildren, JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import type { Answer } from "../data/answer";
import { adjust, type State } from "../data/state";
import type { Findings, History, Link, Overview, Row, Sheet } from "../data/types";
import { Grid } from "../grid/grid";
import { trailTo } from "../grid/lines";
import { Copy, Search } from "../parts/controls";
import { Sections } from "../parts/facts";
import { Icon } from "../parts/icon";
import { BlankState, blankFor, Notes } from "../parts/notices";

export interface PanelProps {
  overview: Overview;
  state: State;
  /** The selected dumps, as parameters of a question. */
  moment: Link;
  findings: Answer<Findings>;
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
  answer: Answer<Sheet>;
  state: State;
  tools?: ComponentChildren;
  history?: History;
  /** These stand to the left and to the right of the table. */
  lead?: ComponentChildren;
  pane?: ComponentChildren;
  busy?: boolean;
  /** What else changes when a row is selected. */
  selects?(row: Row): Link;
}

export function SheetPanel({
  answer: { data: sheet, error, busy },
  state,
  tools,
  history,
  lead,
  pane,
  busy: otherBusy,
  selects,
}: Props): JSX.Element {
  const text = useRef(() => "");
  const blank = error ? blankFor(error) : sheet?.blank;
  const selected = useMemo(() => (sheet && state.row ? trailTo(sheet.rows, state.row)?.at(-1) : undefined), [sheet, state.row]);
  const row = selected?.row;
  return (
    <div class="panel" role="tabpanel" aria-busy={busy || otherBusy}>
      <div class="bar">
        {tools}
        <span class="gap" />
        {!blank && <Search value={state.search ?? ""} />}
        {!blank && <Copy label="Copy the table as text" text={() => text.current()} />}
      </div>
      {blank && <BlankState blank={blank} />}
      {!blank && sheet && (
        <div class="split">
          {lead}
          <Grid
            key={sheet.heading + sheet.columns[0]?.name}
            sheet={sheet}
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
      <Notes notes={sheet?.notes} />
    </div>
  );
}
