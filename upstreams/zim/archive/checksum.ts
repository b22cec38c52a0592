import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { Archive } from "./archive.ts";

const stepBytes = 1024 * 1024;

/** Reads the whole file, in steps between which other calls are served. Undefined if the archive has no checksum. */
export async function verifyChecksum({ file, header }: Archive, signal?: AbortSignal) {
  const end = header.checksumAt;
  if (end === undefined) return undefined;
  const hash = createHash("md5");
  for (let position = 0; position < end; position += stepBytes) {
    hash.update(file.read(position, Math.min(stepBytes, end - position)));
    await setImmediate(undefined, { signal });
  }
  const stored = file.read(end, 16).toString("hex");
  return { stored, matches: hash.digest("hex") === stored };
}
