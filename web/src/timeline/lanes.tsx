// What happened when, in rows under the chart.
import type { JSX } from "preact";
import { time } from "../data/format";
import { describeDump } from "../data/selection";
import type { Marker, Outline, Params } from "../data/types";
import { Anchor } from "../parts/controls";
import type { Span } from "./chart";

export const placeIn = ([from, to]: Span, seconds: number): number => (seconds - from) / (to - from);
export const asPercent = (share: number): string => `${(share * 100).toFixed(3)}%`;

const lanes: [title: string, kinds: string[]][] = [
  ["Marks", ["mark", "span"]],
  ["Events", ["start", "exec", "exit", "oom-kill", "heap-dump", "track", "gc"]],
  ["Ours", ["requested"]],
];
/** A marker with less than this part of the width has no label. */
const minLabelRoom = 0.035;
/** With more dumps than this in view, their dots are drawn smaller. */
const maxFullDots = 60;
const known = lanes.flatMap(([, kinds]) => kinds);

interface Props {
  outline: Outline;
  span: Span;
  dots: number[];
  markers: Marker[];
  selected: (number | undefined)[];
  linkTo(dump: number): Params;
  linkAt(marker: Marker): Params;
}

export function Lanes({ outline, span, dots, markers, selected, linkTo, linkAt }: Props): JSX.Element {
  const inView = (start: number, length = 0) => start + length >= span[0] && start <= span[1];
  const dumps = [...new Set([...dots, ...selected])].filter((dump): dump is number => inView(outline.times[dump ?? -1] ?? -1));
  const marker = (event: Marker, place: number, all: Marker[]) => {
    const left = Math.max(placeIn(span, event.time), 0);
    const width = Math.min(placeIn(span, event.time + (event.duration ?? 0)), 1) - left;
    // A mark's name may run up to the next one.
    const room = Math.min(placeIn(span, all[place + 1]?.time ?? span[1]), 1) - left;
    const title = `${event.text}, at ${time(event.time)}${event.duration ? `, for ${time(event.duration)}` : ""}`;
    const kind = known.includes(event.kind) ? event.kind : "exec";
    return (
      <Anchor
        key={place}
        to={linkAt(event)}
        class={`marker ${kind}${(kind === "span" ? width : room) < minLabelRoom ? " slim" : ""}`}
        title={title}
        tabIndex={-1}
        style={{ left: asPercent(left), "--length": asPercent(width), "--room": asPercent(room) }}
      >
        <span>{event.text}</span>
      </Anchor>
    );
  };
  return (
    <div class="lanes">
      <div class={dumps.length > maxFullDots ? "lane dense" : "lane"}>
        <b>Dumps</b>
        <div>
          {dumps.map((dump) => (
            <Anchor
              key={dump}
              to={linkTo(dump)}
              class={`dot ${outline.details[dump] === "d" ? "detailed" : ""} ${selected.includes(dump) ? "selected" : ""}`}
              title={`Dump ${dump} at ${time(outline.times[dump] ?? 0)}: ${describeDump(outline, dump)}`}
              tabIndex={-1}
              style={{ left: asPercent(placeIn(span, outline.times[dump] ?? 0)) }}
            >
              <span>Dump {dump}</span>
            </Anchor>
          ))}
        </div>
      </div>
      {lanes.map(([title, kinds]) => {
        const own = markers.filter(({ kind }) => kinds.includes(known.includes(kind) ? kind : "exec"));
        return (
          own.length > 0 && (
            <div key={title} class="lane">
              <b>{title}</b>
              <div>{own.filter((event) => inView(event.time, event.duration)).map(marker)}</div>
            </div>
          )
        );
      })}
    </div>
  );
}
