import type { JSX } from "preact";
import { bytes, count } from "../data/format";
import { useResponse } from "../data/response";
import { adjust, navigate } from "../data/state";
import { type Inspection, keySeparator, type Row } from "../data/types";
import { Anchor, Segments, Select } from "../parts/controls";
import { Sections } from "../parts/facts";
import { Icon } from "../parts/icon";
import { EmptyNotice, emptyStateFor } from "../parts/notices";
import { type PanelProps, SidePane, TreeTablePanel } from "./panel";

const closed = "none";

/** A row about an object has its id as the last part of its key. */
const objectOf = (row: Row): string => row.key?.split(keySeparator).at(-1) || closed;

/** Why an object is alive: one path, from a root down to it. */
function Path({ inspection: { root, path } }: { inspection: Inspection }): JSX.Element {
  return (
    <section class="facts">
      <h3>Shortest path from a root</h3>
      {path.length === 0 && <p class="aside">Nothing holds it; the next collection frees it.</p>}
      <ol class="path">
        {path.map((step, place) => (
          <li key={step.id}>
            {step.skipped && <small>… {count(step.skipped)} more steps</small>}
            <code class={step.suspect ? "suspect" : ""} title={step.suspect ? "Cutting this reference would free the object" : undefined}>
              {place === 0 ? root : step.via}
            </code>
            <div class="fact">
              <Anchor to={{ object: step.id }} title={step.id}>
                {step.name}
              </Anchor>
              <span class="value" title={`Retains ${count(step.retained)} bytes`}>
                {bytes(step.retained)}
              </span>
            </div>
          </li>
        ))}
      </ol>
    </section>
  );
}

export function Heap({ state, overview }: PanelProps): JSX.Element {
  const { capture, list } = state;
  const response = useResponse("heap", { capture, list, class: state.class, root: state.root }, capture ? 0 : overview.revision);
  // At first the largest holder is on show, with the path that keeps it alive.
  const largest = response.data?.heading === "Holder" ? response.data.rows[0] : undefined;
  const chosen = state.object ?? (largest && objectOf(largest));
  const object = chosen === closed ? undefined : chosen;
  const inspection = useResponse("object", object ? { capture, object } : undefined);
  const menus = response.data?.menus;
  const narrowed = { class: "", root: "", row: "", search: "" };
  const narrowedTo = state.class ?? state.root;
  const tools = (
    <>
      <Select name="capture" label="Heap dump" menu={menus?.capture} clears={{ ...narrowed, object: "" }} />
      <Segments name="list" label="List" menu={menus?.list} clears={narrowed} />
      {narrowedTo && (
        <button type="button" class="chip" onClick={() => navigate({ ...narrowed, list: state.class ? "classes" : "dominators" })}>
          <span>{state.class ? `Instances of ${narrowedTo}` : `Below ${narrowedTo}`}</span> <Icon name="close" />
        </button>
      )}
    </>
  );
  const shown = inspection.data;
  const pane = object && (
    <SidePane title={shown ? `${shown.name} ${shown.id}` : object} onClose={() => adjust({ object: closed, row: "" })}>
      {inspection.error && <EmptyNotice empty={emptyStateFor(inspection.error)} />}
      {shown && (
        <>
          <Path inspection={shown} />
          <Sections sections={shown.sections} />
        </>
      )}
    </SidePane>
  );

  return (
    <TreeTablePanel
      state={state.object ? state : { row: largest?.key, ...state }}
      response={response}
      busy={inspection.busy}
      tools={tools}
      pane={pane}
      selects={(row) => ({ object: objectOf(row) })}
    />
  );
}
