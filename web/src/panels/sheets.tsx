// The tabs that are one table each.
import type { JSX } from "preact";
import { useAnswer } from "../data/answer";
import { Segments, Select } from "../parts/controls";
import { type PanelProps, SheetPanel } from "./panel";

export function Processes({ state, moment, overview }: PanelProps): JSX.Element {
  const isComparison = moment.since !== "" || overview.before;
  const hint = isComparison ? "Processes are matched by role." : "Select a figure to open its tree.";
  return <SheetPanel state={state} answer={useAnswer("processes", moment)} tools={<span class="aside">{hint}</span>} />;
}

export function Breakdown({ state, moment, overview }: PanelProps): JSX.Element {
  const answer = useAnswer("breakdown", { ...moment, process: state.process, tree: state.tree });
  const menus = answer.data?.menus;
  const wantsHistory = answer.data?.columns.some(({ kind }) => kind === "history");
  const history = useAnswer(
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
  return <SheetPanel state={state} answer={answer} tools={tools} history={history.busy ? undefined : history.data} />;
}

export function Mappings({ state, moment }: PanelProps): JSX.Element {
  const answer = useAnswer("mappings", { ...moment, process: state.process });
  return <SheetPanel state={state} answer={answer} tools={<Select name="process" label="Process" menu={answer.data?.menus?.process} />} />;
}

export function Frames({ state, moment }: PanelProps): JSX.Element {
  return (
    <SheetPanel
      state={state}
      answer={useAnswer("frames", moment)}
      tools={<span class="aside">The page's memory, by frame and worker.</span>}
    />
  );
}

const coverWholeFile = ["", "dumps", "timeline", "lifetimes"];

export function Tables({ state, moment, overview }: PanelProps): JSX.Element {
  const answer = useAnswer(
    "table",
    { at: coverWholeFile.includes(state.table ?? "") ? "" : moment.at, table: state.table },
    overview.revision,
  );
  const tools = <Segments name="table" label="Table" menu={answer.data?.menus?.table} clears={{ row: "", search: "" }} />;
  return <SheetPanel state={state} answer={answer} tools={tools} />;
}
