// Healthy: compiles templates into functions, and keeps the last 300 that were used.
import { pace } from "./pace.mjs";

const compiled = new Map();
await pace(80, () => {
  const name = Math.floor(5000 ** Math.random());
  const render = compiled.get(name) ?? new Function("user", `return \`${`<p id="${name}">\${user.name}</p>`.repeat(60)}\``);
  compiled.delete(name);
  compiled.set(name, render);
  if (compiled.size > 300) compiled.delete(compiled.keys().next().value);
  render({ name: "Ada" });
});
