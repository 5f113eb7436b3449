// Each of these opens a tab and compares every row on show with the command line's table.
import assert from "node:assert/strict";
import { sum, table, under, type Visit } from "./visit";

const report = (file: string, name: string, at: string, ...flags: string[]) => table("report", file, "--table", name, "--at", at, ...flags);

export async function checkProcesses(visit: Visit, file: string, at: string): Promise<void> {
  await visit.tab("Processes");
  const truth = report(file, "processes", at);
  const { total, rows } = await visit.rows();
  assert.equal(total?.cells.footprint, sum(truth, "footprint"));
  assert.equal(total?.cells.rss ?? null, null, "RSS cannot be added up");
  assert.deepEqual(
    Object.fromEntries(
      rows.filter(({ key }) => /^\d+$/.test(key)).map(({ key, cells }) => [key, [cells.footprint, cells.pss ?? null, cells.rss ?? null]]),
    ),
    Object.fromEntries(truth.map((row) => [row.proc, [row.footprint, row.pss, row.rss]])),
  );
  for (const { cells } of rows) {
    const parts = Object.entries(cells).filter(([column]) => column.startsWith("under"));
    assert.equal(
      parts.reduce((all, [, bytes]) => all + (bytes ?? 0), 0),
      cells.footprint ?? 0,
      "the subsystems add up to the footprint",
    );
  }
}

export async function checkLedger(visit: Visit, file: string, at: string, ...flags: string[]): Promise<void> {
  await visit.tab("Breakdown");
  await visit.press("Footprint");
  const truth = report(file, "ledger", at, ...flags);
  const { total, rows } = await visit.rows();
  assert.equal(total?.cells.bytes, sum(truth, "bytes"));
  assert.ok(rows.length > 3);
  for (const { key, cells } of rows) assert.equal(cells.bytes, sum(under(truth, key), "bytes"), key);
}

export async function checkNodes(visit: Visit, file: string, at: string, ...flags: string[]): Promise<void> {
  await visit.tab("Breakdown");
  await visit.press("Allocators");
  const truth = report(file, "nodes", at, ...flags);
  const rows = (await visit.rows()).rows.filter(({ key, cells }) => key !== "global" && cells.size !== null);
  assert.ok(rows.length > 3);
  for (const { key, cells } of rows) {
    const own = truth.filter((row) => row.path === key);
    assert.deepEqual([cells.size, cells.effective_size ?? 0], [sum(own, "size"), sum(own, "effective_size")], key);
  }
}

export async function checkFunctions(visit: Visit, file: string, at: string, measure = "live_bytes", ...flags: string[]): Promise<void> {
  await visit.tab("Allocations");
  const truth = report(file, "stacks", at, ...flags);
  const { total, rows } = await visit.rows();
  assert.equal(total?.cells.total, sum(truth, measure));
  assert.ok(rows.length > 1);
  for (const { name, cells } of rows) {
    const inside = truth.filter((row) => (row.frames as string[]).includes(name));
    const itself = inside.filter((row) => (row.frames as string[]).at(-1) === name);
    assert.deepEqual([cells.self, cells.total], [sum(itself, measure), sum(inside, measure)], name);
  }
}

export async function checkMappings(visit: Visit, file: string, at: string): Promise<void> {
  await visit.tab("Mappings");
  const truth = report(file, "maps", at);
  const { total, rows } = await visit.rows();
  assert.deepEqual([total?.cells.pss, total?.cells.regions], [sum(truth, "pss"), truth.length]);
  for (const { key, cells } of rows.filter((row) => !row.key.includes("/"))) {
    const own = truth.filter((row) => String(row.category).split("/")[0] === key);
    assert.deepEqual([cells.pss, cells.private_dirty], [sum(own, "pss"), sum(own, "private_dirty")], key);
  }
}

/** Compares the open tree with `memcensus diff`, which lists the leaves that changed. */
export async function checkChanges(visit: Visit, ...diff: string[]): Promise<void> {
  const truth = table("diff", ...diff);
  const { rows } = await visit.rows();
  const leaves = truth.filter((row) => row.leaf !== false);
  assert.ok(rows.filter(({ cells }) => cells.change).length > 1);
  for (const { key, cells } of rows) assert.equal(cells.change, sum(under(leaves, key), "change"), key);
}
