// The stacked areas and their axes. All that reacts to the pointer lies over it, in track.tsx.
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { paint, variableOf } from "../data/colour";
import { bytes, clock } from "../data/format";
import type { Timeline } from "../data/types";
import { useSize, useTheme } from "../parts/hooks";

export type Span = readonly [from: number, to: number];

/** The space around the plot; style/timeline.css has the same values. */
const gutter = { left: 68, right: 20, bottom: 24 };

const byteSteps = Array.from({ length: 56 }, (_, power) => 2 ** power);
const timeSteps = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200,
  86400, 604800,
];

function timeLabels(ticks: number[], step: number): string[] {
  if ((ticks.at(-1) ?? 0) < 120) return ticks.map((tick) => `${Number(tick.toFixed(3))} s`);
  return ticks.map((tick) => clock(Math.floor(tick + 1e-6)) + (step < 1 ? ((tick + 1e-6) % 1).toFixed(step < 0.1 ? 3 : 1).slice(1) : ""));
}

function options({ bands }: Timeline, view: { span: Span; ceiling: number }): Omit<uPlot.Options, "width" | "height"> {
  const axis = { stroke: paint("--muted"), font: `11px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
  const edge = paint("--surface");
  // Each area reaches down to zero, so the highest is painted first.
  const areas = bands.toReversed().map(({ hue }) => ({ fill: paint(variableOf(hue)), stroke: edge, width: 0.5, points: { show: false } }));
  return {
    padding: [7, gutter.right, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: { x: { time: false, range: () => [...view.span] }, y: { range: () => [0, view.ceiling] } },
    axes: [
      {
        ...axis,
        size: gutter.bottom,
        gap: 6,
        space: 80,
        incrs: timeSteps,
        grid: { show: false },
        values: (_, ticks, _axis, _space, step) => timeLabels(ticks, step),
      },
      {
        ...axis,
        size: gutter.left,
        gap: 10,
        space: 30,
        incrs: byteSteps,
        grid: { stroke: paint("--line"), width: 1 },
        // A label at the very top would be cut.
        values: (_, ticks) =>
          ticks.map((tick) => (tick > 0.95 * view.ceiling ? "" : tick ? bytes(tick).replace(/\.0+ |(\.\d)0 /, "$1 ") : "0")),
      },
    ],
    series: [
      {},
      { fill: paint("--between"), width: 0, points: { show: false } },
      ...areas,
      { stroke: paint("--outline"), width: 1.25, points: { show: false } },
    ],
  };
}

export function Chart({ timeline, span, ceiling }: { timeline: Timeline; span: Span; ceiling: number }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const view = useRef({ span, ceiling }).current;
  const size = useSize(box);
  const look = [useTheme(), size.width, size.height, ...timeline.bands.map(({ hue }) => hue)].join("\n");
  Object.assign(view, { span, ceiling });

  useLayoutEffect(() => {
    if (!box.current || size.width === 0) return;
    plot.current = new uPlot({ ...options(timeline, view), ...size }, undefined, box.current);
    return () => plot.current?.destroy();
  }, [look]);
  useLayoutEffect(() => {
    plot.current?.setData([timeline.times, timeline.totals, ...timeline.bands.toReversed().map(({ tops }) => tops), timeline.totals]);
  }, [look, timeline, span[0], span[1], ceiling]);
  return <div class="chart" ref={box} role="img" aria-label={`${timeline.measure} over time; the tab Tables has the same values`} />;
}
