// The row between the timeline and the panels: which tab, and about which moment.
import type { JSX } from "preact";
import { time } from "../data/format";
import { describeDump, type Selection, stepped } from "../data/selection";
import { adjust, navigate, type State } from "../data/state";
import type { Overview } from "../data/types";
import { Value } from "./facts";
import { useKeys } from "./hooks";
import { Icon } from "./icon";

interface Props {
  overview: Overview;
  selection: Selection;
  state: State;
}

function Moment({ overview, selection, state }: Props): JSX.Element | null {
  const { outline, before, live } = overview;
  const { at, since } = selection;
  const [previous, next] = [stepped(overview, selection, -1), stepped(overview, selection, 1)];
  useKeys({ ",": () => previous && adjust(previous), ".": () => next && adjust(next) });
  if (at === undefined || (outline.times.length < 2 && !live)) return null;
  const earlier = before ?? outline;
  const footprint = outline.footprints[at] ?? null;
  return (
    <div class="selection" data-at={at} data-since={since}>
      <span>
        {since === undefined ? (
          <>
            <b>{time(outline.times[at] ?? 0)}</b>
            {footprint !== null && <Value fact={{ kind: "bytes", value: footprint }} />}
            <small>
              dump {at}, {describeDump(outline, at)}
            </small>
          </>
        ) : (
          <>
            <b>
              {time(earlier.times[since] ?? 0)} → {time(outline.times[at] ?? 0)}
            </b>
            <small>
              dumps {since} and {at}
            </small>
          </>
        )}
      </span>
      <button
        type="button"
        class="quiet"
        aria-label="Previous dump"
        title="Previous dump (,)"
        disabled={!previous}
        onClick={() => previous && navigate(previous)}
      >
        <Icon name="left" />
      </button>
      <button
        type="button"
        class="quiet"
        aria-label="Next dump"
        title="Next dump (.)"
        disabled={!next}
        onClick={() => next && navigate(next)}
      >
        <Icon name="right" />
      </button>
      {(state.at || state.since) && (
        <button type="button" onClick={() => navigate({ at: "", since: "" })}>
          {live?.running ? "Follow live" : "Back to peak"}
        </button>
      )}
    </div>
  );
}

export function Tabs({ tab, findings, ...props }: Props & { tab: string; findings: number }): JSX.Element {
  const { tabs } = props.overview;
  const open = (name: string) => name !== tab && navigate({ tab: name, row: "", search: "", zoom: "" });
  useKeys(Object.fromEntries(tabs.map((name, place) => [place + 1, () => open(name)])));
  return (
    <nav class="tabs">
      <div role="tablist">
        {tabs.map((name) => (
          <button key={name} type="button" role="tab" aria-selected={name === tab} onClick={() => open(name)}>
            {name.charAt(0).toUpperCase() + name.slice(1)}
            {name === "findings" && findings > 0 && <b>{findings}</b>}
          </button>
        ))}
      </div>
      <Moment {...props} />
    </nav>
  );
}
