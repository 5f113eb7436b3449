// Bundles the viewer into the Go package that embeds it. With --check it only compares.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const licence = (name) => readFileSync(`node_modules/${name}/LICENSE`, "utf8").trim();
const generated = "Code generated from web/ by `make generate`. DO NOT EDIT.";

const { outputFiles } = await build({
  entryPoints: ["src/main.tsx", "src/style/main.css"].map((source) => ({ in: source, out: "viewer" })),
  outdir: "../internal/present/web/static",
  bundle: true,
  minify: true,
  target: ["chrome123", "firefox120", "safari17.5"],
  banner: { js: `// ${generated}`, css: `/* ${generated} */` },
  footer: { js: `/*\nPreact: ${licence("preact")}\n\nuPlot: ${licence("uplot")}\n*/` },
  write: false,
});

for (const { path, contents } of outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, contents);
  } else if (!readFileSync(path).equals(contents)) {
    console.error(`${path} is stale; run 'make generate'`);
    process.exitCode = 1;
  }
}
