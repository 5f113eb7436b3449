// Runs a TypeScript file of test/ or tools/, which Node 20 cannot do by itself: node run.mjs FILE [ARG...]
import { rmSync } from "node:fs";
import { build } from "esbuild";

const outfile = new URL(`node_modules/.cache/run-${process.pid}.mjs`, import.meta.url).pathname;
const [entry] = process.argv.splice(2, 1);
await build({ entryPoints: [entry], outfile, bundle: true, platform: "node", format: "esm", packages: "external", sourcemap: "inline" });
process.setSourceMapsEnabled(true);
process.once("exit", () => rmSync(outfile));
await import(outfile);
