// Leaks: keeps the first bytes of some uploads, and with them the whole Buffer.
import { createHash } from "node:crypto";
import { pace } from "./pace.mjs";

const signatures = new Map();
await pace(60, (n) => {
  const upload = Buffer.alloc(40_000, n);
  const digest = createHash("sha1").update(upload).digest("hex");
  if (n % 5 === 0) signatures.set(digest + n, upload.subarray(0, 8));
});
