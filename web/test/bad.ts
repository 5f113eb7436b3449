import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { serve, settled } from "./driver";
import { sample, type Visit, view, viewExport, visit } from "./visit";

/** test/viewer puts this into every name of hostile.census, with an escape, a direction mark and a byte that is not UTF-8. */
const spelledOut = `</script><img src=x onerror=alert(1)>"'\\x1b[31m\\u202e\\xff`;

async function checkNamesStayText(visit: Visit): Promise<void> {
  const { page } = visit;
  assert.ok((await page.title()).includes(spelledOut));
  for (const place of ["h1", ".legend", ".marker.mark", ".headlines"]) await visit.says(place, spelledOut);
  for (const tab of ["Processes", "Mappings", "Frames", "Tables", "Allocations"]) {
    await visit.tab(tab);
    await visit.says(".grid tbody", spelledOut);
  }
  // A name that was spelled out still finds its function.
  await visit.select("decode");
  await visit.press("Callers");
  await page.locator(".flame canvas").hover({ position: { x: 20, y: 55 } });
  await visit.says(".flame .tip", `thumbnail${spelledOut}`);
  await visit.tab("Breakdown");
  await visit.says(".grid tbody", "img src=x");
  await visit.picture("hostile");
  assert.equal(await page.locator("img").count(), 0);
}

test("markup, escapes and invalid UTF-8 stay text", async () => {
  await view([sample("hostile.census")], checkNamesStayText);
  // What follows the space in each name counts as arguments.
  await viewExport(sample("hostile.census"), checkNamesStayText, "--with-arguments");
  assert.ok(!readFileSync(sample("export.html"), "utf8").includes("onerror=alert"));
});

test("an empty recording and a cut one say so", async () => {
  const checkEmpty = async (visit: Visit) => {
    await visit.says(".empty", "This recording holds no dump");
    await visit.picture("empty");
  };
  await view([sample("empty.census")], checkEmpty);
  await viewExport(sample("empty.census"), checkEmpty);
  await view([sample("cut.census")], async (visit) => {
    await visit.says(".banner", "what is intact is shown");
    assert.ok((await visit.rows()).rows.length > 1);
    await visit.picture("cut");
  });
});

test("an address with nonsense in it still gives a page", () =>
  view([sample("made.census")], async (visit) => {
    for (const tab of ["processes", "breakdown", "allocations", "heap", "mappings", "tables", "constructor"]) {
      const nonsense = [
        "at",
        "since",
        "from",
        "to",
        "by",
        "process",
        "tree",
        "row",
        "heap",
        "measure",
        "frames",
        "shape",
        "zoom",
        "list",
        "object",
        "table",
        "capture",
      ];
      await visit.page.evaluate((hash) => location.assign(hash), `#tab=${tab}&${nonsense.map((key) => `${key}=__proto__`).join("&")}`);
      await settled(visit.page);
      assert.ok(await visit.page.locator(".panel :is(.grid, .empty)").count(), tab);
    }
  }));

test("a lost server leaves the page as it was, with a banner", async () => {
  const server = await serve("view", sample("made.census"));
  await visit(server.url, async (visit) => {
    await visit.page.context().setOffline(true);
    await visit.tab("Mappings");
    await visit.says(".empty", "memcensus does not answer");
    await visit.page.context().setOffline(false);
    await visit.says(".grid", "All mappings");
    assert.equal(await visit.page.locator(".banner").count(), 0);

    await visit.tab("Processes");
    const { rows } = await visit.rows();
    await server.stop("SIGKILL");
    await visit.says(".banner", "Lost the connection");
    assert.deepEqual((await visit.rows()).rows, rows);
    await visit.picture("lost");
    await visit.page.goto("about:blank");
    visit.forgetFailedRequests();
  }).finally(server.stop);
});
