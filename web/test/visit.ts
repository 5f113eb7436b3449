// A visit to the viewer that fails on any error in the page, and the ways to read it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after } from "node:test";
import type { Page } from "playwright-core";
import { launch, memcensus, pointAt, serve, settled, timeout } from "./driver";

const browser = await launch();
after(() => browser.close());

/** Returns the path of a file that test/viewer has made. */
export const sample = (name: string): string => join(process.env.SAMPLES ?? ".", name);

export type Row = Record<string, string | number | boolean | string[] | null>;

/** Returns a table of the command line. */
export const table = (...args: string[]): Row[] => JSON.parse(memcensus(...args, "--format", "json"));

export const sum = (rows: Row[], column: string): number => rows.reduce((total, row) => total + Number(row[column] ?? 0), 0);
export const under = (rows: Row[], path: string): Row[] => rows.filter((row) => `${row.path}/`.startsWith(`${path}/`));

export interface ShownRow {
  key: string;
  name: string;
  cells: Record<string, number | null>;
  texts: Record<string, string>;
}

export class Visit {
  readonly errors: string[] = [];
  constructor(readonly page: Page) {}

  /** Returns the total, if there is one, and the rows that are drawn. */
  async rows(): Promise<{ total?: ShownRow; rows: ShownRow[] }> {
    await settled(this.page);
    const all = await this.page.$$eval(".grid tr[data-key]", (rows) =>
      rows.map((row) => {
        const cells = [...row.querySelectorAll<HTMLElement>("td")];
        return {
          key: row.dataset.key ?? "",
          name: row.querySelector(".label")?.textContent ?? "",
          cells: Object.fromEntries(
            cells.map(({ dataset }) => [dataset.column, dataset.value === undefined ? null : Number(dataset.value)]),
          ),
          texts: Object.fromEntries(cells.map((cell) => [cell.dataset.column, cell.textContent])),
        };
      }),
    );
    return { total: all.find(({ key }) => !key), rows: all.filter(({ key }) => key) };
  }

  async press(name: string, role: "button" | "tab" | "link" = "button"): Promise<void> {
    await this.page
      .getByRole(role, { name: new RegExp(`^${name}`) })
      .first()
      .click();
    await settled(this.page);
  }

  tab(name: string): Promise<void> {
    return this.press(name, "tab");
  }

  async key(key: string): Promise<void> {
    await this.page.keyboard.press(key);
    await settled(this.page);
  }

  async choose(menu: string, label: string): Promise<void> {
    const select = this.page.getByRole("combobox", { name: menu, exact: true });
    await select.selectOption(await select.locator("option", { hasText: label }).first().getAttribute("value"));
    await select.blur();
    await settled(this.page);
  }

  async select(name: string): Promise<void> {
    await this.page
      .locator(".grid tbody tr", { hasText: name })
      .first()
      .locator("td.share, td.bytes")
      .last()
      .click({ position: { x: 2, y: 5 } });
    await settled(this.page);
  }

  async drag(from: number, to: number): Promise<void> {
    const { mouse } = this.page;
    await mouse.move(...(await pointAt(this.page, from)));
    await mouse.down();
    await mouse.move(...(await pointAt(this.page, to)), { steps: 3 });
    await mouse.up();
    await settled(this.page);
  }

  /** Returns the selected dumps, as --at takes them. */
  async selection(): Promise<{ at: string; since: string }> {
    return this.page.$eval(".selection", ({ dataset }: HTMLElement) => ({ at: dataset.at ?? "", since: dataset.since ?? "" }));
  }

  async says(selector: string, text: string | RegExp): Promise<void> {
    await this.page.locator(selector, { hasText: text }).first().waitFor();
  }

  /** The browser itself logs each request to a server that has gone. */
  forgetFailedRequests(): void {
    this.errors.push(...this.errors.splice(0).filter((error) => !error.includes("net::ERR_")));
  }

  /** Opens every tab, and every choice of its rows of buttons. None may be empty without saying why, or fail. */
  async tour(name: string): Promise<void> {
    const check = async (where: string) => {
      assert.ok(await this.page.locator(".panel :is(.grid tbody tr, .empty, article)").count(), `${where} is empty`);
      assert.doesNotMatch(await this.page.locator(".panel").innerText(), /cannot be shown|leaves out this view|NaN/, where);
    };
    for (const tab of await this.page.getByRole("tab").all()) {
      await tab.click();
      await settled(this.page);
      const title = (await tab.innerText()).replace(/\W*\d*$/, "");
      await check(title);
      await this.picture(`${name}-${title.toLowerCase()}`);
      for (const group of await this.page.locator(".panel .segments").all()) {
        for (const button of (await group.locator("button").all()).reverse()) {
          await button.click();
          await settled(this.page);
          await check(`${title}, ${await button.innerText()}`);
        }
      }
    }
  }

  /** With SCREENSHOTS set to a folder, saves the screen there: light and dark, wide and narrow. */
  async picture(name: string): Promise<void> {
    const { SCREENSHOTS: folder, SCREENS: wanted = "" } = process.env;
    if (!folder || !name.match(wanted)) return;
    for (const [width, height] of [
      [420, 860],
      [1360, 860],
    ] as const) {
      for (const colorScheme of ["dark", "light"] as const) {
        await this.page.setViewportSize({ width, height });
        await this.page.emulateMedia({ colorScheme });
        await settled(this.page);
        await this.page.screenshot({ path: join(folder, `${name}-${width}-${colorScheme}.png`), fullPage: width < height });
      }
    }
  }
}

export async function visit(url: string, use: (visit: Visit) => Promise<void>): Promise<void> {
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, permissions: ["clipboard-read", "clipboard-write"] });
  context.setDefaultTimeout(timeout);
  try {
    const visit = new Visit(await context.newPage());
    const own = url.replace(/#.*/, "");
    visit.page.on("console", (message) => ["error", "warning"].includes(message.type()) && visit.errors.push(message.text()));
    visit.page.on("pageerror", (error) => visit.errors.push(String(error.stack)));
    visit.page.on("dialog", (dialog) => visit.errors.push(`a script opened a dialog: ${dialog.message()}`));
    visit.page.on("request", (request) => request.url().startsWith(own) || visit.errors.push(`an outside request: ${request.url()}`));
    await visit.page.goto(url);
    await settled(visit.page);
    await use(visit);
    assert.deepEqual(visit.errors, []);
  } finally {
    await context.close();
  }
}

/** Visits `memcensus view` on some files. */
export async function view(files: string[], use: (visit: Visit) => Promise<void>): Promise<void> {
  const server = await serve("view", ...files);
  try {
    await visit(server.url, use);
  } finally {
    assert.equal(await server.stop(), 0);
  }
}

/** Visits the export of a file, from file://. */
export function viewExport(file: string, use: (visit: Visit) => Promise<void>, ...flags: string[]): Promise<void> {
  const page = sample("export.html");
  memcensus("export", file, "--to", "html", "-o", page, "--force", ...flags);
  return visit(`file://${page}`, use);
}
