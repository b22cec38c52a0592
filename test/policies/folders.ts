import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** A folder that lasts for one test. An entry is `folder/`, `file`, or `link -> target`. */
export function aTree(...entries) {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "modegate-tree-")));
  onTestFinished(() => rmSync(top, { recursive: true }));
  for (const entry of entries) {
    const [name, target] = entry.split(" -> ");
    const path = join(top, name);
    mkdirSync(name.endsWith("/") ? path : dirname(path), { recursive: true });
    if (target) symlinkSync(target.startsWith("/") ? top + target : target, path);
    else if (!name.endsWith("/")) writeFileSync(path, name);
  }
  return top;
}
