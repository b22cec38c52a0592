import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const python = "/usr/bin/python3";

/** libzim in a process of its own, which times each search itself. With "--read" it also reads the ten pages. */
export function startLibzim(file, ...flags) {
  const script = fileURLToPath(new URL("libzim-search.py", import.meta.url));
  const child = spawn(python, ["-X", "utf8", script, file, ...flags], { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    async search(query) {
      child.stdin.write(`${query}\n`);
      const { value } = await lines.next();
      // libzim itself prints a line when it has no stemmer for the archive's language.
      return JSON.parse(value.startsWith("No stemming") ? (await lines.next()).value : value);
    },
    stop: () => child.stdin.end(),
  };
}
