import assert from "node:assert/strict";
import { test } from "node:test";
import { checkChanges, checkFunctions, checkLedger, checkMappings, checkNodes, checkProcesses } from "./checks";
import { memcensus, pointAt, settled } from "./driver";
import { sample, sum, table, type Visit, view, viewExport } from "./visit";

const shop = sample("shop.census");

/** Returns the detailed dump with the largest footprint, which has every table, and opens it. */
async function openDetailed({ page }: Visit): Promise<string> {
  const dumps = table("report", shop, "--table", "dumps").filter((dump) => dump.detail === "detailed" && dump.live_heap);
  const at = String(dumps.toSorted((a, b) => Number(b.footprint) - Number(a.footprint))[0]?.dump);
  await page.evaluate((dump) => location.assign(`#at=${dump}`), at);
  await settled(page);
  return at;
}

test("our own recording shows the command line's values in every tab", () =>
  view([shop], async (visit) => {
    const peak = memcensus("report", shop).match(/^Peak footprint .*?([\d.]+ \w+) at/)?.[1];
    assert.ok(peak);
    await visit.says(".stats", peak);
    await visit.tour("shop");
    const at = await openDetailed(visit);
    await checkProcesses(visit, shop, at);
    await checkLedger(visit, shop, at);
    await checkNodes(visit, shop, at);
    await checkMappings(visit, shop, at);
    await checkFunctions(visit, shop, at);
    await visit.press("Total count");
    await checkFunctions(visit, shop, at, "total_count");
  }));

test("a cell opens its tree, a shared block leads to its owners, and Back returns", () =>
  view([shop], async (visit) => {
    const { page } = visit;
    const at = await openDetailed(visit);
    const checkout = table("report", shop, "--table", "processes", "--at", at).find((row) => row.type === "checkout");
    await page.locator(`tr[data-key="${checkout?.proc}"] [data-column="under/shared"] a`).click();
    await visit.says("tr[aria-selected=true]", "shared");
    await checkLedger(visit, shop, at, "--pid", String(checkout?.pid));

    await visit.choose("Process", "All processes");
    await visit.press("Allocators");
    await page.getByLabel("Search").fill("global");
    await page.locator("tr[data-key=global] .twisty").click();
    await page.locator("tr:has(.badge)").first().click();
    const owners = table("report", shop, "--table", "owners", "--at", at).filter((row) => String(row.block).startsWith("global/"));
    const shown = await page
      .locator(".facts:has-text('Owned by') .value")
      .evaluateAll((all: HTMLElement[]) => all.map(({ dataset }) => Number(dataset.value)));
    assert.deepEqual(
      shown,
      owners.map((row) => row.bytes),
    );
    await visit.picture("shop-owners");
    await page.locator(".facts:has-text('Owned by') a").first().click();
    await visit.says("tr[aria-selected=true]", String(owners[0]?.path).split("/").at(-1) ?? "");
    await visit.says(".pane", "That block is split among");
    await page.goBack();
    await visit.says(".pane", "Owned by");
    assert.equal(await page.getByLabel("Search").inputValue(), "global");
  }));

const made = sample("made.census");

test("a click selects a dump, a drag compares two, and the keys do what the help says", () =>
  view([made], async (visit) => {
    const { page } = visit;
    // It has a dump each second, for two minutes.
    await page.mouse.click(...(await pointAt(page, 0.25)));
    await checkProcesses(visit, made, "30");
    await visit.picture("made-readout");
    await visit.key(".");
    assert.deepEqual(await visit.selection(), { at: "31", since: "" });

    await visit.drag(0.75, 0.25);
    assert.deepEqual(await visit.selection(), { at: "90", since: "30" });
    const range = [made, "--from", "30", "--to", "90"];
    assert.equal((await visit.rows()).total?.cells.change, sum(table("diff", ...range, "--table", "processes"), "change"));
    await visit.tab("Breakdown");
    await checkChanges(visit, ...range, "--table", "ledger");
    await visit.tab("Allocations");
    assert.equal((await visit.rows()).total?.cells.change, sum(table("diff", ...range, "--table", "stacks"), "change"));
    await visit.tour("made-range");

    await visit.key("w");
    await visit.key("a");
    await page.waitForURL(/from=[\d.]+.*to=[\d.]+/);
    await page.reload();
    await settled(page);
    assert.deepEqual(await visit.selection(), { at: "90", since: "30" });
    await visit.key("Escape");
    assert.equal((await visit.selection()).since, "");

    await visit.key("2");
    await page.getByRole("treegrid").focus();
    await visit.key("ArrowDown");
    const unfolded = (await visit.rows()).rows.length;
    await visit.key("ArrowLeft");
    assert.ok((await visit.rows()).rows.length < unfolded);
    await visit.key("/");
    await page.keyboard.type("sessions");
    assert.deepEqual((await visit.rows()).rows.map(({ name }) => name).at(-1), "sessions");
    await visit.key("Escape");
    await visit.press("Copy the table");
    assert.match(await page.evaluate(() => navigator.clipboard.readText()), /Size +Share +Path\n.*Footprint\n/);
    await visit.key("?");
    await visit.says("dialog[open]", "Previous and next dump");
    await visit.picture("made-help");
  }));

test("the timeline has every kind of marker and the limit, and findings lead to their evidence", () =>
  view([made], async (visit) => {
    const { page } = visit;
    for (const kind of ["start", "exit", "oom-kill", "gc", "mark", "span", "heap-dump"])
      assert.ok(await page.locator(`.marker.${kind}`).count(), kind);
    await visit.says(".limit", "limit 512 MiB");
    await visit.tour("made");
    await visit.tab("Findings");
    const findings = table("report", made, "--table", "findings");
    assert.deepEqual(
      await page.locator("article p").allTextContents(),
      findings.map((row) => row.text),
    );
    const leak = findings.find((row) => row.kind === "leak");
    await page.locator("article:has(.kind:text-is('leak')) a").first().click();
    await visit.says("tr[aria-selected=true]", "remember");
    assert.equal((await visit.selection()).since, String(leak?.from_dump));
    await visit.picture("made-evidence");
    await page.locator(".marker.heap-dump").click();
    await visit.says(".panel", `All ${Number(table("heap", sample("small.heapsnapshot"))[0]?.objects).toLocaleString("en-US")} objects`);
  }));

test("the flame graph zooms, searches, finds callers and shows dark matter", () =>
  view([made], async (visit) => {
    const { page } = visit;
    const { at } = await visit.selection();
    await visit.tab("Allocations");
    const canvas = page.locator(".flame canvas");
    await canvas.click({ position: { x: 20, y: 55 } });
    await visit.says(".flame .tip", "main");
    await page.waitForURL(/zoom=.*main/);
    await visit.press("Zoomed");
    await page.getByLabel("Search").fill("decode");
    await settled(page);
    const stacks = table("report", made, "--table", "stacks", "--at", at);
    const decoding = sum(
      stacks.filter((row) => String(row.frames).includes("decode")),
      "live_bytes",
    );
    assert.equal(await page.locator(".matched .value").getAttribute("data-value"), String(decoding));
    await visit.picture("made-search");
    await visit.select("decode");
    await visit.press("Callers");
    await canvas.hover({ position: { x: 20, y: 55 } });
    await visit.says(".flame .tip", "thumbnail");
    await visit.press("Top-down");
    await page.getByLabel("Search").fill("");
    await visit.choose("Reported", "Dark matter");
    await checkFunctions(visit, made, at, "live_bytes", "--reported", "0");

    await visit.tab("Frames");
    const { total, rows } = await visit.rows();
    assert.equal(total?.cells.total, sum(table("report", made, "--table", "contexts", "--at", at), "bytes"));
    assert.equal(rows[0]?.name, "https://shop.example/");
  }));

test("a Chromium trace", () => {
  const trace = sample("chromium.pftrace.gz");
  return view([trace], async (visit) => {
    const { at } = await visit.selection();
    await checkProcesses(visit, trace, at);
    await checkNodes(visit, trace, at);
    await visit.tour("chromium");
  });
});

test("a Firefox report, which is one dump, and two of them compared", async () => {
  const [before, after] = [sample("before.json.gz"), sample("after.json.gz")];
  await view([after], async (visit) => {
    await visit.says(".timeline", "One dump");
    await checkProcesses(visit, after, "0");
    await checkNodes(visit, after, "0");
    await visit.tour("firefox");
  });
  await view([before, after], async (visit) => {
    await visit.tab("Breakdown");
    await checkChanges(visit, before, after, "--table", "nodes");
    await visit.tour("firefox-pair");
  });
});

test("two recordings compared", () =>
  view([made, sample("remade.census")], async (visit) => {
    await visit.tab("Breakdown");
    await checkChanges(visit, made, sample("remade.census"), "--table", "ledger");
    await visit.tour("pair");
  }));

async function checkHeap(visit: Visit, file: string): Promise<void> {
  await visit.press("Classes");
  const classes = table("heap", file, "--table", "classes");
  const { rows } = await visit.rows();
  assert.deepEqual(
    rows.map(({ name, cells }) => [name, cells.count, cells.shallow, cells.retained]),
    classes.slice(0, Math.max(rows.length, 10)).map((row) => [row.class, row.count, row.shallow, row.retained]),
  );
  await visit.press("MapHolder", "link");
  await visit.select("MapHolder");
  const id = (await visit.rows()).rows[0]?.key ?? "";
  const path = table("heap", file, "--table", "path", "--object", id);
  assert.deepEqual(
    (await visit.page.locator(".path code").allTextContents()).slice(-2),
    path.slice(-2).map((step) => step.via),
  );
  await visit.picture("heap-path");
  await visit.press("Dominators");
  const [largest] = table("heap", file, "--table", "dominators", "--limit", "1");
  assert.equal((await visit.rows()).rows[0]?.cells.retained, largest?.retained);
}

test("heap dumps of V8 and of Android, and two compared", async () => {
  const [small, large] = [sample("small.heapsnapshot"), sample("large.heapsnapshot")];
  await view([large], async (visit) => {
    await visit.tour("heap");
    await visit.tab("Heap");
    await checkHeap(visit, large);
  });
  await view([sample("android.hprof")], (visit) => visit.tour("android"));
  await view([small, large], async (visit) => {
    const [grew] = table("heap", small, large, "--table", "classes");
    const [first] = (await visit.rows()).rows;
    assert.deepEqual([first?.name, first?.cells.change], [grew?.class, grew?.change]);
    await visit.tour("heap-pair");
  });
});

test("an export works from file://, and says what it left out", async () => {
  await viewExport(made, async (visit) => {
    const { page } = visit;
    await visit.tour("export");
    await visit.tab("Findings");
    await visit.says(".notes", /It holds \d+ of the 121 dumps/);
    await page.locator("article:has(.kind:text-is('leak')) a").first().click();
    await visit.says("tr[aria-selected=true]", "remember");
    await page.evaluate(() => location.assign("#"));
    await page.mouse.click(...(await pointAt(page, 0.4)));
    const { at } = await visit.selection();
    await checkProcesses(visit, made, at);
    await checkLedger(visit, made, at);
    await visit.drag(0, 0.5);
    const range = await visit.selection();
    await checkChanges(visit, made, "--from", range.since, "--to", range.at, "--table", "ledger");
    await page.evaluate(() => location.assign("#at=1&since=0"));
    await visit.says(".empty", "This export leaves out this view");
  });
  await viewExport(shop, async (visit) => {
    await checkProcesses(visit, shop, (await visit.selection()).at);
    await visit.page.locator("tbody [data-column=footprint] a").last().click();
    assert.ok((await visit.rows()).rows.length > 3);
  });
  await viewExport(sample("large.heapsnapshot"), (visit) => checkHeap(visit, sample("large.heapsnapshot")));
});
