import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { changeOf, percent } from "../data/format";
import { useResponse } from "../data/response";
import { navigate } from "../data/state";
import { type Fact, type Flame, keySeparator } from "../data/types";
import { FlameGraph } from "../flame/graph";
import { matchedIn } from "../flame/layout";
import { Segments, Select } from "../parts/controls";
import { Value } from "../parts/facts";
import { Icon } from "../parts/icon";
import { EmptyNotice, emptyStateFor } from "../parts/notices";
import { type PanelProps, TreeTablePanel } from "./panel";

function matchedOffline(flame: Flame, matches: boolean[]): Fact {
  const value = matchedIn(flame, matches);
  if (flame.before) return { label: "", kind: changeOf(flame.kind), value, sign: "~" };
  return { label: percent(value / (flame.value[0] || 1)), kind: flame.kind, value, sign: "~" };
}

export function Allocations({ state, dumps, overview }: PanelProps): JSX.Element {
  const { process, heap, measure, reported, frames, search = "", zoom = "", shape = "" } = state;
  const stacks = { ...dumps, process, heap, measure, reported, frames };
  const callee = shape === "callers" ? state.callee : undefined;
  const graph = useResponse("flame", { ...stacks, shape, callee, zoom, search });
  const functions = useResponse("functions", stacks);
  const [flame, menus] = [graph.data, functions.data?.menus];
  const matches = useMemo(
    () => (search ? flame?.functions.map((name) => name.toLowerCase().includes(search.toLowerCase())) : undefined),
    [flame, search],
  );
  const matched = flame && matches && (overview.exported ? matchedOffline(flame, matches) : flame.matched);

  const clears = { zoom: "" };
  const shapes = [
    { value: "", label: "Top-down" },
    { value: "inverted", label: "Inverted" },
    { value: "callers", label: "Callers" },
  ];
  const selectedFunction = state.row?.split(keySeparator)[0] ?? "";
  const tools = (
    <>
      <Select name="process" label="Process" menu={menus?.process} clears={clears} />
      <Select name="heap" label="Heap" menu={menus?.heap} clears={clears} />
      <Select name="reported" label="Reported" menu={menus?.reported} clears={clears} />
      <Segments name="measure" label="Measure" menu={menus?.measure} />
      <Segments name="frames" label="Frames" menu={menus?.frames} clears={{ zoom: "", callee: "" }} />
      {menus?.measure && (
        <Segments name="shape" label="Shape" menu={{ chosen: shape, choices: shapes }} clears={{ zoom: "", callee: selectedFunction }} />
      )}
      {zoom && (
        <button type="button" onClick={() => navigate({ zoom: "" })}>
          Zoomed <Icon name="close" />
        </button>
      )}
      {matched && (
        <output class="matched">
          <Value fact={matched} /> match{matched.label && `, ${matched.label}`}
        </output>
      )}
    </>
  );
  const empty = graph.error ? emptyStateFor(graph.error) : flame?.empty;
  const lead =
    flame && !empty ? (
      <FlameGraph flame={flame} zoom={zoom} matches={matches} marked={selectedFunction} />
    ) : (
      <div class="flame">{empty && <EmptyNotice empty={empty} />}</div>
    );
  return (
    <TreeTablePanel
      state={state}
      response={functions}
      busy={graph.busy}
      tools={tools}
      lead={lead}
      selects={(row): Record<string, string> => (shape === "callers" && row.key === undefined ? { callee: row.name, zoom: "" } : {})}
    />
  );
}
