// Bundles ../../workloads/snapshot-oracle.mjs with DevTools' engine into oracle.mjs.
import fs from 'node:fs';
import { build } from 'esbuild';

// The package leaves out this generated file.
fs.writeFileSync(
  'node_modules/chrome-devtools-frontend/front_end/core/i18n/locales.js',
  "export const LOCALES=['en-US'],BUNDLED_LOCALES=['en-US'],DEFAULT_LOCALE='en-US',REMOTE_FETCH_PATTERN='',LOCAL_FETCH_PATTERN='';\n",
);
await build({
  entryPoints: ['../../workloads/snapshot-oracle.mjs'],
  nodePaths: ['node_modules'],
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  outfile: 'oracle.mjs',
  logLevel: 'error',
});
