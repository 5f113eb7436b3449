// One recording's chart, with the selection, the pointer's readout and the lanes.
import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { bytes, time } from "../data/format";
import { dumpNear, nearest } from "../data/selection";
import { adjust, navigate } from "../data/state";
import type { Marker, Outline, Params, Timeline } from "../data/types";
import { Swatch } from "../parts/controls";
import { Chart, type Span } from "./chart";
import { asPercent, Lanes, placeIn } from "./lanes";

/** The pixels that the pointer must move before a click becomes a drag. */
const minDrag = 5;

export interface TrackProps {
  outline: Outline;
  timeline: Timeline;
  span: Span;
  ceiling: number;
  at?: number;
  since?: number;
  /** The dumps that can be selected, and be a range's ends, if not all can. */
  among?: number[];
  ends?: number[];
  linkTo(dump: number): Params;
  allowsRanges: boolean;
  onZoom(around: number, factor: number): void;
}

function Readout({
  outline,
  timeline,
  span,
  seconds,
}: Pick<TrackProps, "outline" | "timeline" | "span"> & { seconds: number }): JSX.Element {
  const { times, totals, samples, bands } = timeline;
  const point = nearest(times.length, (i) => times[i] ?? 0, seconds);
  const sample = nearest(samples.length, (i) => outline.times[samples[i] ?? 0] ?? 0, seconds);
  const place = placeIn(span, seconds);
  return (
    <div class="hairline" style={{ left: asPercent(place) }}>
      <div class={place > 0.6 ? "tip leftwards" : "tip"}>
        <p class="lead">
          <span>{time(times[point] ?? 0)}</span>
          <b>{bytes(totals[point] ?? 0)}</b>
        </p>
        {bands.length > 0 && <small>In the dump at {time(outline.times[samples[sample] ?? 0] ?? 0)}</small>}
        {bands.toReversed().map(
          ({ hue, name, sizes }) =>
            Boolean(sizes[sample]) && (
              <p key={hue}>
                <Swatch hue={hue} />
                <span>{name}</span>
                <b>{bytes(sizes[sample] ?? 0)}</b>
              </p>
            ),
        )}
      </div>
    </div>
  );
}

export function Track({ outline, timeline, span, ceiling, at, since, among, ends, linkTo, allowsRanges, onZoom }: TrackProps): JSX.Element {
  const [pointer, setPointer] = useState<number>();
  const drag = useRef<{ x: number; seconds: number; moved: boolean }>(undefined);
  const secondsAt = (event: MouseEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    return span[0] + Math.min(Math.max((event.clientX - left) / width, 0), 1) * (span[1] - span[0]);
  };
  const rangeOf = (start: number, end: number): Params => {
    const [first, last] = [Math.min(start, end), Math.max(start, end)].map((seconds) => dumpNear(outline, seconds, ends));
    return { since: first === last ? "" : String(first), at: String(last) };
  };
  const press = (event: PointerEvent) => {
    if (event.button !== 0) return;
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    drag.current = { x: event.clientX, seconds: secondsAt(event), moved: false };
  };
  const move = (event: PointerEvent) => {
    const held = drag.current;
    setPointer(secondsAt(event));
    if (!held || !allowsRanges || (!held.moved && Math.abs(event.clientX - held.x) < minDrag)) return;
    (held.moved ? adjust : navigate)(rangeOf(held.seconds, secondsAt(event)));
    held.moved = true;
  };
  const release = (event: PointerEvent) => {
    if (drag.current && !drag.current.moved) navigate(linkTo(dumpNear(outline, secondsAt(event), among)));
    drag.current = undefined;
  };
  const wheel = (event: WheelEvent) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    onZoom(secondsAt(event), Math.exp(Math.max(Math.min(event.deltaY, 50), -50) / 150));
  };
  const linkAt = (marker: Marker): Params => {
    const range = marker.kind === "span" && allowsRanges && rangeOf(marker.time, marker.time + (marker.duration ?? 0));
    return { ...(range || linkTo(dumpNear(outline, marker.time, among))), ...marker.link };
  };

  const placeOf = (dump?: number) => placeIn(span, outline.times[dump ?? -1] ?? Number.NaN);
  const clamp = (place: number) => Math.min(Math.max(place, 0), 1);
  const { peak } = outline;
  const peakPlace = placeIn(span, peak?.time ?? Number.NaN);
  return (
    <div class="track">
      <div class="plot">
        <Chart timeline={timeline} span={span} ceiling={ceiling} />
        <div
          class="over"
          onPointerDown={press}
          onPointerMove={move}
          onPointerUp={release}
          onPointerLeave={() => setPointer(undefined)}
          onWheel={wheel}
        >
          {since !== undefined && (
            <>
              <div class="shade" style={{ left: 0, width: asPercent(clamp(placeOf(since))) }} />
              <div class="shade" style={{ left: asPercent(clamp(placeOf(at))), right: 0 }} />
            </>
          )}
          {timeline.limit !== undefined && (
            <div
              class={timeline.limit > ceiling ? "limit above" : "limit"}
              style={{ bottom: asPercent(Math.min(timeline.limit / ceiling, 1)) }}
            >
              <span>
                {timeline.limit > ceiling ? "↑ " : ""}limit {bytes(timeline.limit)}
              </span>
            </div>
          )}
          {[since, at].map(
            (dump, end) =>
              clamp(placeOf(dump)) === placeOf(dump) && <div key={end} class="needle" style={{ left: asPercent(placeOf(dump)) }} />,
          )}
          {peak && clamp(peakPlace) === peakPlace && (
            <div
              class={peakPlace > 0.5 ? "peak leftwards" : "peak"}
              style={{ left: asPercent(peakPlace), bottom: asPercent(peak.bytes / ceiling) }}
            >
              <span>peak {bytes(peak.bytes)}</span>
            </div>
          )}
          {pointer !== undefined && timeline.times.length > 0 && (
            <Readout outline={outline} timeline={timeline} span={span} seconds={pointer} />
          )}
        </div>
      </div>
      <Lanes
        outline={outline}
        span={span}
        dots={among ?? timeline.dots}
        markers={timeline.markers}
        selected={[since, at]}
        linkTo={linkTo}
        linkAt={linkAt}
      />
    </div>
  );
}
