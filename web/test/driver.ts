// Starts memcensus and Chromium, for the tests, the benchmark and the README's picture.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { type Browser, chromium, type Page } from "playwright-core";

function required(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run this through \`go test ./test/viewer\` or \`go run ./bench/viewer\``);
  return value;
}

export const binary = required("MEMCENSUS");
export const timeout = Number(process.env.TIMEOUT_MS ?? 90_000);

export const launch = (): Promise<Browser> =>
  chromium.launch({
    executablePath: required("CHROMIUM"),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--no-proxy-server"],
  });

export const memcensus = (...args: string[]): string =>
  execFileSync(binary, args, { encoding: "utf8", maxBuffer: 1 << 30, stdio: ["ignore", "pipe", "pipe"] });

export interface Server {
  url: string;
  child: ChildProcess;
  /** All that it has written so far. */
  output(): string;
  /** Returns the exit status. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

export async function serve(...args: string[]): Promise<Server> {
  // Heap dumps hold the environment.
  const child = spawn(binary, args, { env: { PATH: process.env.PATH } });
  const ended = once(child, "exit");
  let output = "";
  const url = await new Promise<string>((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output += chunk;
        const address = output.match(/(http:\/\/127\.0\.0\.1:\S+)\n/)?.[1];
        if (address) resolve(address);
      });
    }
    ended.then(() => reject(new Error(`memcensus ${args.join(" ")} ended: ${output}`)));
  });
  const stop = async (signal: NodeJS.Signals = "SIGTERM") => {
    child.stdin.end();
    child.kill(signal);
    return (await ended)[0];
  };
  return { url, child, output: () => output, stop };
}

/** Waits until every panel shows the response to the current request. */
export async function settled(page: Page): Promise<void> {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await page.waitForFunction(
    () => document.querySelector("main[data-findings], #page > .empty") && !document.querySelector("[aria-busy=true]"),
  );
}

/** Returns the point of the last timeline at a part of its width. */
export async function pointAt(page: Page, part: number): Promise<[number, number]> {
  const box = await page.locator(".over").last().boundingBox();
  if (!box) throw new Error("there is no timeline");
  return [box.x + part * box.width, box.y + box.height * 0.6];
}
