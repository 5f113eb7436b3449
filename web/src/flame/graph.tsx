import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { count, percent, show } from "../data/format";
import { navigate } from "../data/state";
import type { Flame } from "../data/types";
import { useSize, useTheme } from "../parts/hooks";
import { type Box, chainTo, layOut, nameOf } from "./layout";
import { amountOf, draw, levelHeight, readPalette } from "./paint";

function Readout({ flame, node }: { flame: Flame; node: number }): JSX.Element {
  const index = flame.function[node] ?? 0;
  const value = flame.value[node] ?? 0;
  return (
    <>
      <p class="function">{nameOf(flame, node)}</p>
      <small>{[flame.places[index], flame.modules[index]].filter(Boolean).join(" · ")}</small>
      <p>
        <b>{amountOf(flame, node)}</b>
        <span>
          {flame.before
            ? `${show(flame.kind, flame.before[node])} → ${show(flame.kind, value)}`
            : `${percent(value / (flame.value[0] || 1))} of all${flame.kind === "bytes" ? ` · ${count(value)} bytes` : ""}`}
        </span>
      </p>
    </>
  );
}

interface Props {
  flame: Flame;
  /** The names on the way to the box that fills the width, a line each. */
  zoom: string;
  matches?: boolean[];
  marked?: string;
}

export function FlameGraph({ flame, zoom, matches, marked }: Props): JSX.Element {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const [scroll, setScroll] = useState(0);
  const [pointer, setPointer] = useState<{ x: number; y: number }>();
  const palette = useMemo(readPalette, [useTheme()]);
  const layout = useMemo(() => layOut(flame, zoom ? zoom.split("\n") : []), [flame, zoom]);
  useLayoutEffect(() => {
    if (canvas.current && width > 0) draw(canvas.current, { flame, layout, palette, matches, marked, width, height, scroll });
  }, [flame, layout, palette, matches, marked, width, height, scroll]);

  const depthAt = (y: number) => Math.floor((y + scroll) / levelHeight);
  const boxAt = (x: number, y: number): Box | undefined =>
    layout.levels[depthAt(y)]?.find((box) => x >= box.left * width && x < (box.left + box.width) * width);
  const zoomIn = (event: MouseEvent) => {
    const box = boxAt(event.offsetX, event.offsetY);
    if (!box) return;
    const names = chainTo(layout.parents, box.node).map((node) => nameOf(flame, node));
    navigate({ zoom: names.join("\n"), row: names.at(-1) ?? "" });
  };
  const hovered = pointer && boxAt(pointer.x, pointer.y);
  return (
    <div class="flame">
      <div class="scroller" ref={scroller} onScroll={(event) => setScroll(event.currentTarget.scrollTop)}>
        <div style={{ height: `${Math.max(layout.levels.length * levelHeight, height)}px` }}>
          <canvas
            ref={canvas}
            aria-label="Flame graph; the table of functions has the same values"
            data-boxes={flame.depth.length}
            style={{ width: `${width}px`, height: `${height}px`, cursor: hovered ? "pointer" : "default" }}
            onMouseMove={(event) => setPointer({ x: event.offsetX, y: event.offsetY })}
            onMouseLeave={() => setPointer(undefined)}
            onClick={zoomIn}
          />
        </div>
      </div>
      {pointer && hovered && (
        <>
          <div
            class="halo"
            style={{
              left: `${hovered.left * width}px`,
              width: `${hovered.width * width}px`,
              top: `${depthAt(pointer.y) * levelHeight - scroll}px`,
            }}
          />
          <div
            class="tip"
            style={{
              left: `${pointer.x}px`,
              top: `${pointer.y}px`,
              translate: `${(-100 * pointer.x) / width}% ${pointer.y > height - 110 ? "calc(-100% - 14px)" : "18px"}`,
            }}
          >
            <Readout flame={flame} node={hovered.node} />
          </div>
        </>
      )}
    </div>
  );
}
