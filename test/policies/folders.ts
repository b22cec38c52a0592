import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratchFolder } from "../support/cleanup.ts";

/** A folder that lasts for one test. An entry is `folder/`, `file`, or `link -> target`. */
export function aTree(...entries) {
  const top = scratchFolder();
  for (const entry of entries) {
    const [name, target] = entry.split(" -> ");
    const path = join(top, name);
    mkdirSync(name.endsWith("/") ? path : dirname(path), { recursive: true });
    if (target) symlinkSync(target.startsWith("/") ? top + target : target, path);
    else if (!name.endsWith("/")) writeFileSync(path, name);
  }
  return top;
}
