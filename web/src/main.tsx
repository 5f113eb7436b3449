import { type JSX, render } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { adopt } from "./data/colour";
import { type Connection, ConnectionContext, useResponse } from "./data/response";
import { paramsOf, selectionOf } from "./data/selection";
import { fetchView } from "./data/source";
import { navigate, useViewState } from "./data/state";
import type { Overview } from "./data/types";
import { Allocations } from "./panels/allocations";
import { FindingsPanel, Headlines } from "./panels/findings";
import { Heap } from "./panels/heap";
import type { PanelProps } from "./panels/panel";
import { Breakdown, Frames, Mappings, Processes, Tables } from "./panels/tables";
import { Banners, Header } from "./parts/header";
import { useKeys } from "./parts/hooks";
import { EmptyNotice, emptyStateFor } from "./parts/notices";
import { Tabs } from "./parts/tabs";
import { TimelinePane } from "./timeline/timeline";

const panels: Record<string, (props: PanelProps) => JSX.Element> = {
  processes: Processes,
  breakdown: Breakdown,
  allocations: Allocations,
  heap: Heap,
  mappings: Mappings,
  frames: Frames,
  findings: FindingsPanel,
  tables: Tables,
};

/** What Escape clears, in turn. */
const layers = [["search"], ["zoom"], ["row", "object"], ["at", "since"], ["from", "to"]];

/** The milliseconds between two polls of the server. */
const pollInterval = { live: 500, idle: 2500 };
/** The seconds of a live recording between two searches for findings. */
const findingsInterval = 10;

const noDumps = {
  title: "This recording holds no dump",
  text: "It was cut, or its recorder stopped, before the first one.",
  command: "memcensus run -- COMMAND",
};

function useFirstPaint(): boolean {
  const [painted, setPainted] = useState(false);
  useEffect(() => {
    const look = () => (document.querySelector(".panel[aria-busy=true], .track.waiting") ? setTimeout(look, 30) : setPainted(true));
    look();
  }, []);
  return painted;
}

function Page({ overview, lost }: { overview: Overview; lost: boolean }): JSX.Element {
  const state = useViewState();
  const { outline, live, revision } = overview;
  const selection = selectionOf(overview, state);
  // Findings read the whole recording, so they wait for the first paint, and a live one is searched less often.
  const painted = useFirstPaint();
  const findings = useResponse(
    "findings",
    painted ? {} : undefined,
    live?.running ? Math.floor(outline.duration / findingsInterval) : -revision,
  );
  const tab = overview.tabs.find((name) => name === state.tab) ?? overview.firstTab;
  const Panel = panels[tab];
  const found = findings.data?.findings ?? [];
  useKeys({
    escape() {
      const keys = layers.find((layer) => layer.some((key) => state[key])) ?? [];
      navigate(Object.fromEntries(keys.map((key) => [key, ""])));
    },
  });
  useEffect(() => {
    document.title = `${outline.subject || outline.name} · memcensus`;
  }, [outline.subject, outline.name]);

  return (
    <>
      <Header overview={overview} state={state} warnings={findings.data?.warnings ?? []} lost={lost} />
      <Banners overview={overview} lost={lost} />
      {Panel ? (
        <main data-findings={findings.busy || !painted ? undefined : found.length}>
          {found.length > 0 && <Headlines findings={found} />}
          {outline.times.length > 0 && <TimelinePane overview={overview} selection={selection} state={state} />}
          <section class="details">
            <Tabs overview={overview} selection={selection} state={state} tab={tab} findings={found.length} />
            <Panel overview={overview} state={state} dumps={paramsOf(selection)} findings={findings} />
          </section>
        </main>
      ) : (
        <EmptyNotice empty={live?.running ? { title: "Waiting for the first dump" } : noDumps} />
      )}
    </>
  );
}

function App(): JSX.Element | null {
  const [overview, setOverview] = useState<Overview>();
  const [failure, setFailure] = useState<Error>();
  const [{ lost, epoch }, setStatus] = useState({ lost: false, epoch: 0 });
  const onLost = () => setStatus((was) => ({ ...was, lost: true }));
  const connection = useMemo<Connection>(() => ({ epoch, onLost }), [epoch]);

  const [polls, setPolls] = useState(0);
  useEffect(() => {
    const poll = async () => {
      try {
        const next = (await fetchView("overview", { have: lost ? "" : String(overview?.revision ?? "") })) as Overview | null;
        if (next) {
          adopt(next.palette);
          setOverview(next);
        }
        setStatus((was) => (was.lost ? { lost: false, epoch: was.epoch + 1 } : was));
      } catch (error) {
        setFailure(error as Error);
        onLost();
      }
      setPolls(polls + 1);
    };
    if (polls === 0) return void poll();
    if (overview?.exported) return;
    const timer = setTimeout(poll, overview?.live?.running && !lost ? pollInterval.live : pollInterval.idle);
    return () => clearTimeout(timer);
  }, [polls]);

  if (!overview) return failure ? <EmptyNotice empty={emptyStateFor(failure)} /> : null;
  return (
    <ConnectionContext.Provider value={connection}>
      <Page overview={overview} lost={lost} />
    </ConnectionContext.Provider>
  );
}

render(<App />, document.getElementById("page") ?? document.body);
