import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];

/** The program's full path, or undefined with a loud warning. In CI a missing program is a failure. */
export function needs(program) {
  const found = folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
  if (found) return found;
  if (process.env.CI) throw new Error(`${program} is not installed, and CI must run every test`);
  process.stderr.write(`\nSKIPPED: the tests that need ${program}, which is not installed\n\n`);
  return undefined;
}
