import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { serve } from "./driver";
import { sample, table, type Visit, visit } from "./visit";

const program =
  "class Kept {}; const kept = Array.from({length: 1e5}, () => ({})); setInterval(() => kept.push(new Kept(), Buffer.alloc(1 << 16, 1)), 20); process.stdin.resume().on('end', () => process.exit(7))";

async function pressAndRead(visit: Visit, button: string, status: RegExp): Promise<void> {
  await visit.page.getByRole("button", { name: button }).click();
  assert.match(await visit.page.locator(".status").innerText(), status);
}

const until = async (holds: () => boolean) => {
  while (!holds()) await new Promise((resolve) => setTimeout(resolve, 20));
};

test("run --view follows the program, each button shows its status, and the viewer outlasts the command", async () => {
  const file = sample("live.census");
  const server = await serve("run", "--view", "--heap-paused", "--interval", "200ms", "-o", file, "--", process.execPath, "-e", program);
  await visit(server.url, async (visit) => {
    const { page } = visit;
    await visit.says(".pulse", "Live");
    await page.waitForFunction(() => Number(document.querySelector<HTMLElement>(".selection")?.dataset.at) > 8);
    await visit.key(",");
    const held = await visit.selection();

    await pressAndRead(visit, "Dump now", /Took dump \d+/);
    await pressAndRead(visit, "Start tracking", /Tracking started/);
    await pressAndRead(visit, "Minimize", /Minimized from/);
    await pressAndRead(visit, "Stop tracking", /Tracking stopped/);
    await pressAndRead(visit, "Heap dump", /may grow by up to .* and keep/);
    await pressAndRead(visit, "Dump anyway", /Wrote .*\.heapsnapshot/);
    assert.deepEqual(await visit.selection(), held, "a selection stays while dumps arrive");
    await visit.press("Follow live");
    assert.ok(Number((await visit.selection()).at) > Number(held.at));
    await page.locator(".marker.heap-dump").waitFor();
    await visit.says(".marker.requested", "caused by memcensus");
    await visit.picture("live");
    await visit.press("Show", "link");
    await visit.press("Classes");
    await page.getByLabel("Search").fill("Kept");
    await visit.says(".grid tbody", "Kept");

    server.child.stdin?.end();
    await visit.says(".banner", "The target has ended");
    assert.equal(await page.getByRole("button", { name: "Dump now" }).count(), 0);
    await visit.says(".stats", "Exit status7");
    await visit.tab("Processes");
    await visit.picture("ended");
    await until(() => server.output().includes("Ctrl-C stops the viewer"));
    assert.equal(await server.stop("SIGINT"), 7, server.output());
    await page.goto("about:blank");
    visit.forgetFailedRequests();
  }).finally(() => server.stop("SIGKILL"));
  assert.ok(table("report", file, "--table", "dumps").filter((dump) => dump.trigger === "explicit").length >= 2);
});

test("view TARGET says why a button cannot work, and leaves its recording", async () => {
  const target = spawn("cat");
  const file = sample("target.census");
  const server = await serve("view", "--interval", "100ms", "-o", file, String(target.pid));
  await visit(server.url, async (visit) => {
    await visit.says(".grid tbody", "cat");
    await pressAndRead(visit, "Start tracking", /--heap/);
    await pressAndRead(visit, "Heap dump", /JVM or Node/);
    await visit.picture("refusal");
  }).finally(async () => {
    const status = await server.stop("SIGINT");
    assert.equal(target.exitCode, null, "the target runs on");
    target.stdin.end();
    await once(target, "exit");
    assert.equal(status, 0, server.output());
  });
  assert.equal(table("report", file)[0]?.complete, true);
});
