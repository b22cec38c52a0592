import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

const untilFileEnds = [];

export async function cleanUpFile() {
  for (const undo of untilFileEnds.splice(0).reverse()) await undo();
}

/** Undoes what a test made when it ends, and what `beforeAll` made when the file ends. */
export function cleanUp(undo) {
  try {
    onTestFinished(undo);
  } catch {
    // No test is running.
    untilFileEnds.push(undo);
  }
}

/** A temporary folder with the given files, by relative path. */
export function scratchFolder(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "modegate-")));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  cleanUp(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
