// The tabs that are one table each.
import type { JSX } from "preact";
import { useResponse } from "../data/response";
import { wholeFileTables } from "../data/types";
import { Segments, Select } from "../parts/controls";
import { type PanelProps, TreeTablePanel } from "./panel";

export function Processes({ state, dumps, overview }: PanelProps): JSX.Element {
  const isComparison = dumps.since !== "" || overview.before;
  const hint = isComparison ? "Processes are matched by role." : "Select a size to open its tree.";
  return <TreeTablePanel state={state} response={useResponse("processes", dumps)} tools={<span class="aside">{hint}</span>} />;
}

export function Breakdown({ state, dumps, overview }: PanelProps): JSX.Element {
  const response = useResponse("breakdown", { ...dumps, process: state.process, tree: state.tree });
  const menus = response.data?.menus;
  const wantsHistory = response.data?.columns.some(({ kind }) => kind === "history");
  const history = useResponse(
    "history",
    wantsHistory ? { process: menus?.process?.chosen, tree: menus?.tree?.chosen } : undefined,
    overview.revision,
  );
  const tools = (
    <>
      <Select name="process" label="Process" menu={menus?.process} />
      <Segments name="tree" label="Tree" menu={menus?.tree} clears={{ row: "" }} />
    </>
  );
  return <TreeTablePanel state={state} response={response} tools={tools} history={history.busy ? undefined : history.data} />;
}

export function Mappings({ state, dumps }: PanelProps): JSX.Element {
  const response = useResponse("mappings", { ...dumps, process: state.process });
  return (
    <TreeTablePanel
      state={state}
      response={response}
      tools={<Select name="process" label="Process" menu={response.data?.menus?.process} />}
    />
  );
}

export function Frames({ state, dumps }: PanelProps): JSX.Element {
  return (
    <TreeTablePanel
      state={state}
      response={useResponse("frames", dumps)}
      tools={<span class="aside">The page's memory, by frame and worker.</span>}
    />
  );
}

export function Tables({ state, dumps, overview }: PanelProps): JSX.Element {
  const response = useResponse(
    "table",
    { at: !state.table || wholeFileTables.includes(state.table) ? "" : dumps.at, table: state.table },
    overview.revision,
  );
  const tools = <Segments name="table" label="Table" menu={response.data?.menus?.table} clears={{ row: "", search: "" }} />;
  return <TreeTablePanel state={state} response={response} tools={tools} />;
}
