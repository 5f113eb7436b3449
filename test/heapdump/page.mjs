// Opens a page that leaks DOM nodes in headless Chromium, and writes a heap snapshot
// before and after the leak.
// usage: node page.mjs CHROMIUM PROFILE_DIR BEFORE AFTER
import { spawn } from 'node:child_process';
import fs from 'node:fs';

const [chromium, profile, before, after] = process.argv.slice(2);
const page = `${profile}/page.html`;
fs.writeFileSync(page, `<body><iframe srcdoc="<script>kept = new ArrayBuffer(3 << 20)</script>"></iframe><script>
  const closedDialogs = [];
  function leak() {
    for (let i = 0; i < 25; i++) {
      const dialog = document.body.appendChild(document.createElement('div'));
      dialog.id = 'secret-id-' + i;
      dialog.appendChild(document.createElement('span'));
      dialog.payload = new ArrayBuffer(100000);
      dialog.remove();
      closedDialogs.push(dialog);
    }
  }
</script>`);

const browser = spawn(chromium, [
  '--headless', '--no-sandbox', '--disable-gpu', '--remote-debugging-pipe', `--user-data-dir=${profile}`,
  '--disable-background-networking', '--disable-component-update', '--no-first-run', 'about:blank',
], { stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] });

const answers = new Map();
const listeners = {};
let unread = '';
browser.stdio[4].setEncoding('utf8').on('data', (data) => {
  const messages = (unread + data).split('\0');
  unread = messages.pop();
  for (const { id, method, params, result, error } of messages.map((text) => JSON.parse(text))) {
    if (error) throw new Error(error.message);
    id ? answers.get(id)(result) : listeners[method]?.(params);
  }
});

let sessionId;
function call(method, params) {
  const id = answers.size + 1;
  browser.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
  return new Promise((resolve) => answers.set(id, resolve));
}

async function snapshot(file) {
  listeners['HeapProfiler.addHeapSnapshotChunk'] = ({ chunk }) => fs.appendFileSync(file, chunk);
  await call('HeapProfiler.takeHeapSnapshot');
}

const { targetId } = await call('Target.createTarget', { url: 'about:blank' });
({ sessionId } = await call('Target.attachToTarget', { targetId, flatten: true }));
await call('Page.enable');
await call('HeapProfiler.enable');
const loaded = new Promise((resolve) => { listeners['Page.loadEventFired'] = resolve; });
await call('Page.navigate', { url: `file://${page}` });
await loaded;
await snapshot(before);
await call('Runtime.evaluate', { expression: 'leak()' });
await snapshot(after);
sessionId = undefined;
call('Browser.close');
