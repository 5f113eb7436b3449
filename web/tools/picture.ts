// The browser's part of scripts/viewer-picture.sh: node run.mjs tools/picture.ts RECORDING OUT
import { launch, serve, settled } from "../test/driver";

const [recording = "", path = ""] = process.argv.slice(2);
const [browser, server] = await Promise.all([launch(), serve("view", recording)]);
try {
  const page = await browser.newPage({ viewport: { width: 1200, height: 826 }, deviceScaleFactor: 1.5 });
  await page.goto(`${server.url}#tab=breakdown`);
  await settled(page);
  await page.locator(".sparkline").first().waitFor();
  await page.screenshot({ path });
} finally {
  await Promise.all([browser.close(), server.stop()]);
}
