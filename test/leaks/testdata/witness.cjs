// Waits for so many full collections: witness.cjs COUNT
const { readFileSync } = require("node:fs");

const deadline = Date.now() + 60000;
let left = Number(process.argv[2]);
let canary = new WeakRef({});
const timer = setInterval(() => {
  if (left > 0 && Date.now() < deadline) {
    if (!canary.deref()) [left, canary] = [left - 1, new WeakRef({})];
    return;
  }
  clearInterval(timer);
  console.log(left ? "never collected" : "collected");
  console.log(readFileSync("/proc/self/status", "utf8").match(/^Sig(Ign|Blk|Cgt).*/gm));
  process.exitCode = 7;
}, 50);
