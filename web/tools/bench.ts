// The browser's part of bench/viewer: node run.mjs tools/bench.ts DAY LARGE
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { launch, serve, settled } from "../test/driver";

const [day = "", large = ""] = process.argv.slice(2);
const browser = await launch();

/** Two frames of a 60 Hz screen. */
const smoothFrame = 34;

function report(what: string, milliseconds: number, target?: number, detail = ""): void {
  const verdict = target === undefined ? "" : `target ${target}, ${milliseconds <= target ? "met" : "MISSED"}`;
  if (target !== undefined && milliseconds > target) process.exitCode = 1;
  console.log(`${what.padEnd(58)} ${milliseconds.toFixed(0).padStart(6)} ms  ${verdict.padEnd(20)}${detail}`);
}

const percentile = (times: number[], part: number): number =>
  times.toSorted((a, b) => a - b)[Math.ceil(times.length * part) - 1] ?? Number.NaN;
const reportMedian = (what: string, times: number[], target?: number) =>
  report(what, percentile(times, 0.5), target, `slowest of ${times.length}: ${percentile(times, 1).toFixed(0)}`);

/** Returns the time from a change of state until the frame that shows its answer has been painted. */
function timeChange(page: Page, state: string): Promise<number> {
  return page.evaluate(async (hash) => {
    const nextTask = () => new Promise((resolve) => setTimeout(resolve));
    const began = performance.now();
    location.assign(hash);
    do await nextTask();
    while (document.querySelector(".panel[aria-busy=true]"));
    await new Promise(requestAnimationFrame);
    await nextTask();
    if (!document.querySelector(".grid tbody tr") && !hash.includes("search")) throw new Error(`${hash} shows nothing`);
    return performance.now() - began;
  }, `#${state}`);
}

async function timeChanges(page: Page, states: string[]): Promise<number[]> {
  const times: number[] = [];
  for (const state of states) times.push(await timeChange(page, state));
  return times;
}

/** Returns the time between frames while, in each, the table is scrolled or the pointer crosses the flame graph. */
function timeFrames(page: Page, motion: "scroll" | "hover"): Promise<number[]> {
  return page.evaluate(async (motion) => {
    const target = document.querySelector(motion === "scroll" ? ".grid" : ".flame canvas") as HTMLElement;
    const { left, top, width, height } = target.getBoundingClientRect();
    const times: number[] = [];
    for (let frame = 0, last = await new Promise(requestAnimationFrame); frame < 180; frame++) {
      if (motion === "scroll") target.scrollTop += 800;
      else
        target.dispatchEvent(new MouseEvent("mousemove", { clientX: left + (width * frame) / 180, clientY: top + ((frame * 7) % height) }));
      const now = await new Promise(requestAnimationFrame);
      times.push(now - last);
      last = now;
    }
    return times;
  }, motion);
}

/** Times what happens from the command's start. The browser is running already. */
async function open(file: string, use: (page: Page, elapsed: () => number) => Promise<void>): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(300_000);
  await page.waitForTimeout(1000);
  const began = performance.now();
  const server = await serve("view", file);
  try {
    await page.goto(server.url, { waitUntil: "commit" });
    await use(page, () => performance.now() - began);
  } finally {
    await page.close();
    await server.stop();
  }
}

const painted = (page: Page) =>
  page.waitForFunction(() => document.querySelector(".chart canvas") && document.querySelector(".grid tbody tr"));

const paints: number[] = [];
for (let round = 0; round < 4; round++) {
  await open(day, async (page, elapsed) => {
    await painted(page);
    paints.push(elapsed());
  });
}
await open(day, async (page, elapsed) => {
  await painted(page);
  reportMedian("A day: from the command to timeline and table", [...paints, elapsed()], 1000);
  await page.locator(".legend li").first().waitFor();
  report("  to the timeline's bands", elapsed());
  await page.locator("main[data-findings]").waitFor();
  report("  to the findings", elapsed());
  let dump = 0;
  const anywhere = () => {
    dump = (dump + 1237) % 5760;
    return dump;
  };
  for (const tab of ["processes", "breakdown", "mappings"]) {
    await timeChange(page, `tab=${tab}`);
    await page.waitForLoadState("networkidle");
    await page.waitForFunction(() => !document.querySelector("[aria-rowindex='1'] td.history:empty"));
    reportMedian(
      `Selecting a dump: ${tab}`,
      await timeChanges(
        page,
        Array.from({ length: 15 }, () => `tab=${tab}&at=${anywhere()}`),
      ),
      100,
    );
    reportMedian(
      `Moving a range's end: ${tab}`,
      await timeChanges(
        page,
        Array.from({ length: 15 }, () => `tab=${tab}&since=1&at=${anywhere()}`),
      ),
      100,
    );
  }
});

await open(large, async (page) => {
  await settled(page);
  report("100,000 nodes: opening the tree", await timeChange(page, "tab=breakdown&row=store"));
  await page.getByRole("treegrid").press("*");
  await page.waitForFunction(() => Number(document.querySelector("table")?.ariaRowCount) > 100_000);
  report("  a frame of scrolling, all unfolded (95th percentile)", percentile(await timeFrames(page, "scroll"), 0.95), smoothFrame);
  reportMedian(
    "  selecting a row",
    await timeChanges(
      page,
      [1, 9, 17, 25, 33].map((shard) => `tab=breakdown&row=store/shard-${shard}/table-3/row-4`),
    ),
    100,
  );
  reportMedian(
    "  searching",
    await timeChanges(
      page,
      ["r", "ro", "row-1", "table-4", "shard-39"].map((text) => `tab=breakdown&search=${text}`),
    ),
    100,
  );

  report("100,000 stacks: opening the flame graph", await timeChange(page, "tab=allocations"));
  assert.ok(Number(await page.locator(".flame canvas").getAttribute("data-boxes")) > 1000);
  report("  a frame of hovering (95th percentile)", percentile(await timeFrames(page, "hover"), 0.95), smoothFrame);
  const path = [0, 1, 8, 57, 400].map((id) => `package${id % 40}.function${id}`);
  reportMedian(
    "  zooming",
    await timeChanges(
      page,
      path.map((_, depth) => `tab=allocations&zoom=${path.slice(0, depth + 1).join("%0A")}`),
    ),
    100,
  );
  reportMedian(
    "  searching",
    await timeChanges(
      page,
      ["f", "function1", "function12", "package3", "package39"].map((text) => `tab=allocations&search=${text}`),
    ),
    100,
  );
  reportMedian(
    "  inverting and back",
    await timeChanges(
      page,
      ["inverted", "", "inverted", "", "inverted"].map((shape) => `tab=allocations&shape=${shape}`),
    ),
    100,
  );
});
await browser.close();
