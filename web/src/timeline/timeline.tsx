import { Fragment, type JSX } from "preact";
import { colourOf } from "../data/colour";
import { bytes, time } from "../data/format";
import { type Fetched, useResponse } from "../data/response";
import type { Selection } from "../data/selection";
import { adjust, navigate, type State } from "../data/state";
import type { Outline, Overview, Timeline } from "../data/types";
import { Segments, Swatch } from "../parts/controls";
import { useKeys } from "../parts/hooks";
import { Icon } from "../parts/icon";
import { emptyStateFor } from "../parts/notices";
import type { Span } from "./chart";
import { Track } from "./track";

const shortestSpan = 0.02;
/** The top of the chart, as a multiple of its highest value. */
const headroom = 1.14;
/** A limit is drawn to scale if it is at most this many times the highest value. */
const farthestLimit = 3;
const groupings = [
  { value: "", label: "By process" },
  { value: "category", label: "By category" },
];

/** The line comes from the file's index at once. The bands need dumps to be read, and follow. */
function useTimeline(params: State | undefined, revision: number): Fetched<Timeline> {
  const line = useResponse("timeline", params && { side: params.side, by: "total" });
  const stack = useResponse("timeline", line.busy ? undefined : params, revision);
  return { data: stack.data ?? line.data, error: stack.error ?? line.error, busy: line.busy || stack.busy };
}

function ceilingOf(timelines: (Timeline | undefined)[]): number {
  const highest = Math.max(1024, ...timelines.flatMap((timeline) => timeline?.totals ?? []));
  // A limit far above would flatten the chart; it is then named at the top.
  const limits = timelines.map((timeline) => timeline?.limit ?? 0).filter((limit) => limit <= farthestLimit * highest);
  return Math.max(highest, ...limits) * headroom;
}

function Legend({ timeline, sized }: { timeline: Timeline; sized?: boolean }): JSX.Element {
  return (
    <ul class="legend">
      {timeline.bands.map(({ hue, name, sizes }) => (
        <li key={hue} title={name}>
          <Swatch hue={hue} />
          <span>{name}</span>
          {sized && <b>{bytes(sizes[0] ?? 0)}</b>}
        </li>
      ))}
    </ul>
  );
}

/** Shows a file with a single dump as one stacked bar, since it has no timeline. */
function Strip({ timeline, ceiling }: { timeline: Timeline; ceiling: number }): JSX.Element {
  return (
    <div class="moment">
      <div class="strip" style={{ width: `${(100 * (timeline.totals.at(-1) ?? 0)) / ceiling}%` }}>
        {timeline.bands.map(({ hue, name, sizes: [size = 0] }) => (
          <i key={hue} title={`${name}: ${bytes(size)}`} style={{ flexGrow: Math.max(size, 0), background: colourOf(hue) }} />
        ))}
      </div>
      <Legend timeline={timeline} sized />
    </div>
  );
}

export function TimelinePane({
  overview,
  selection,
  state,
}: {
  overview: Overview;
  selection: Selection;
  state: State;
}): JSX.Element | null {
  const { outline, before, exported, live, revision } = overview;
  const length = Math.max(outline.duration, before?.duration ?? 0, live?.running ? 10 : shortestSpan);
  const [from, to] = [Number(state.from ?? 0), Number(state.to)];
  const zoomed = from >= 0 && to > from;
  const span: Span = zoomed ? [from, to] : [0, length];
  const params = { by: state.by, from: zoomed ? state.from : "", to: zoomed ? state.to : "" };
  const later = useTimeline(params, revision);
  const earlier = useTimeline(before && { ...params, side: "before" }, 0);

  const width = span[1] - span[0];
  const spanLink = (start: number, wanted: number) => {
    const size = Math.min(Math.max(wanted, shortestSpan), length);
    const left = Math.min(Math.max(start, 0), length - size);
    return size === length ? { from: "", to: "" } : { from: left.toFixed(4), to: (left + size).toFixed(4) };
  };
  const zoom = (around: number, factor: number) => adjust(spanLink(around - (around - span[0]) * factor, width * factor));
  const selected = outline.times[selection.at ?? -1] ?? -1;
  const centre = selected >= span[0] && selected <= span[1] ? selected : span[0] + width / 2;
  useKeys({
    w: () => zoom(centre, 2 / 3),
    s: () => zoom(centre, 3 / 2),
    a: () => adjust(spanLink(span[0] - width / 5, width)),
    d: () => adjust(spanLink(span[0] + width / 5, width)),
  });

  const isMoment = (side: Outline) => side.times.length === 1 && side.duration - (side.times[0] ?? 0) < 1 && !live?.running;
  const onlyMoments = isMoment(outline) && (!before || isMoment(before));
  const ceiling = ceilingOf([later.data, earlier.data]);
  const track = (side: Outline, timeline: Timeline | undefined) => {
    if (!timeline) return !error && <div class={isMoment(side) ? "moment" : "track waiting"} />;
    if (isMoment(side)) return <Strip timeline={timeline} ceiling={ceiling / headroom} />;
    const common = { outline: side, timeline, span, ceiling, onZoom: zoom, allowsRanges: !before };
    if (side === before)
      return <Track {...common} at={selection.since} among={exported && [before.opening]} linkTo={(dump) => ({ since: String(dump) })} />;
    const since = before ? undefined : selection.since;
    const linkTo = (dump: number) => ({ at: String(dump), ...(before ? {} : { since: "" }) });
    return <Track {...common} at={selection.at} since={since} among={exported?.dumps} ends={exported?.ends} linkTo={linkTo} />;
  };

  const error = later.error ?? earlier.error;
  if (later.data?.times.length === 0 && !later.busy && !zoomed && !live?.running) return null;
  const rangeStart = before ? undefined : outline.times[selection.since ?? -1];
  const sides = before
    ? ([
        ["Before", before, earlier],
        ["After", outline, later],
      ] as const)
    : ([["", outline, later]] as const);
  return (
    <section class={before ? "timeline paired" : "timeline"} aria-label="Timeline" aria-busy={later.busy || earlier.busy}>
      <div class="bar">
        <h2>{later.data?.measure ?? "Footprint"}</h2>
        {onlyMoments ? (
          <span class="aside">One dump, so there is no timeline</span>
        ) : (
          later.data && !before && <Legend timeline={later.data} />
        )}
        <span class="gap" />
        {rangeStart !== undefined && (
          <button
            type="button"
            onClick={() => navigate(spanLink(rangeStart - (selected - rangeStart) / 20, (selected - rangeStart) * 1.1))}
          >
            <Icon name="zoom" /> Zoom to range
          </button>
        )}
        {zoomed && (
          <button type="button" title="Show the whole recording" onClick={() => navigate({ from: "", to: "" })}>
            {time(from)} – {time(to)} <Icon name="close" />
          </button>
        )}
        <Segments name="by" label="Stack the timeline" menu={{ chosen: state.by ?? "", choices: groupings }} />
      </div>
      {error && <p class="aside failure">{error.message || emptyStateFor(error).title}</p>}
      {sides.map(([title, side, response]) => (
        <Fragment key={title}>
          {title && (
            <div class="side">
              <b>{title}</b>
              <code>{side.name}</code>
              {response.data && !isMoment(side) && <Legend timeline={response.data} />}
            </div>
          )}
          {track(side, response.data)}
        </Fragment>
      ))}
    </section>
  );
}
