import { type Stats, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { caseless, contains, locate } from "./places.ts";
import { onWindows, withoutAliases } from "./windows.ts";

const caselessLocation = (path: string) => locate(path)?.caseless ?? caseless(path);

/** Whether a real location is one of the files under any of its names, or is inside one. `entry` is what is there now. */
export function isProtected(files: readonly string[], real: string, entry: Stats | undefined): boolean {
  const wanted = caseless(real);
  if (files.some((file) => contains(caselessLocation(file), wanted))) return true;

  const isHardLinked = entry?.isFile() === true && entry.nlink > 1;
  return isHardLinked && files.map(inodeOf).includes(inodeOf(real));
}

/** Whether a text would name one of the files on this host, or a path inside one. No disk is looked at. */
export function isNamedAs(files: readonly string[], path: string): boolean {
  if (!onWindows) return files.some((file) => contains(file, path));
  const wanted = caseless(withoutAliases(resolve(path)));
  return files.some((file) => contains(caseless(file), wanted));
}

/** Whether a real location holds one of the files, or any folder or symlink on the way to it. */
export function holdsProtected(files: readonly string[], real: string): boolean {
  return files.some((file) => {
    for (let step = file; step !== dirname(step); step = dirname(step)) {
      if (contains(caseless(resolve(real)), caselessLocation(step))) return true;
    }
    return false;
  });
}

function inodeOf(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.dev}:${stats.ino}`;
}
