// Healthy: compresses each log, with Buffers and zlib's memory as garbage.
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { pace } from "./pace.mjs";

const compress = promisify(gzip);
await pace(25, (n) => compress(Buffer.from(`line ${n} of the log\n`.repeat(1500))));
