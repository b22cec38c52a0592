import {
  closeSync,
  constants,
  type Dirent,
  fstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  type Stats,
  statSync,
} from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { redacted, ZimError } from "../errors.ts";

export interface OpenFile {
  readonly fd: number;
  readonly realPath: string;
  readonly stats: Stats;
}

export const expandHome = (path: string) => path.replace(/^~(?=$|[\\/])/, homedir);

/** The only door to the file system: what it opens or lists lies inside an allowed directory. */
export class Gatekeeper {
  readonly directories: string[];
  /** A directory is resolved once, when first seen, so that it cannot be swapped for a link later. */
  readonly #realDirectories = new Map<string, string>();

  constructor(directories: string[]) {
    this.directories = [...new Set(directories.map((directory) => resolve(expandHome(directory))))];
  }

  /** The allowed directories that can be listed now, by their real paths. */
  readableDirectories(): string[] {
    return this.#roots().filter((root) => this.list(root) !== undefined);
  }

  /** What a folder holds, or undefined if it is unreadable or not allowed. */
  list(folder: string): Dirent[] | undefined {
    try {
      return this.#allows(realpathSync.native(folder)) ? readdirSync(folder, { withFileTypes: true }) : undefined;
    } catch {
      return undefined;
    }
  }

  open(path: string): OpenFile {
    const denied = () => new ZimError("denied", `${redacted(path)} is outside the allowed directories.`);
    const realPath = resolveLinks(resolve(expandHome(path)));
    if (!this.#allows(realPath)) throw denied();
    let fd: number | undefined;
    try {
      // Without O_NONBLOCK, opening a named pipe would wait for ever.
      fd = openSync(realPath, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      const stats = fstatSync(fd);
      // A link may have been swapped in since the check above, so ask what was really opened.
      if (!handleIsAt(realPath, fd, stats)) throw denied();
      if (!stats.isFile()) throw new ZimError("noFile", `${redacted(path)} is not a file.`, "invalid_path");
      return { fd, realPath, stats };
    } catch (error) {
      if (fd !== undefined) closeSync(fd);
      if (error instanceof ZimError) throw error;
      const { code } = error as NodeJS.ErrnoException;
      if (code === "ELOOP") throw denied();
      if (code === "ENOENT" || code === "ENOTDIR") throw new ZimError("noFile", `${redacted(path)} does not exist.`);
      throw new ZimError("permission", `${redacted(path)} cannot be opened (${code}).`);
    }
  }

  #roots(): string[] {
    for (const directory of this.directories) {
      if (this.#realDirectories.has(directory)) continue;
      try {
        this.#realDirectories.set(directory, realpathSync.native(directory));
      } catch {
        // It may be mounted later.
      }
    }
    return [...this.#realDirectories.values()];
  }

  #allows(realPath: string): boolean {
    return this.#roots().some((root) => join(realPath, sep).startsWith(join(root, sep)));
  }
}

/** Also resolves a path that does not exist, so that a refusal never tells what exists outside. */
function resolveLinks(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(resolveLinks(dirname(path)), basename(path));
  }
}

function handleIsAt(realPath: string, fd: number, opened: Stats): boolean {
  if (process.platform === "linux") return readlinkSync(`/proc/self/fd/${fd}`) === realPath;
  const named = statSync(realPath);
  return realpathSync.native(realPath) === realPath && named.dev === opened.dev && named.ino === opened.ino;
}
