import { homedir } from "node:os";
import { relative, resolve, sep } from "node:path";

export function absolutePath(folder: string, path: string): string {
  return resolve(folder, path.replace(/^~(?=$|[\\/])/, homedir));
}

export function shownName(file: string, cwd: string): string {
  const path = relative(cwd, file);
  return path === "" || path.split(sep)[0] === ".." ? file : path;
}
