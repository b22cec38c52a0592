import { lstatSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, parse, sep } from "node:path";

/** Linux's own limit. */
const MAX_SYMLINKS = 40;
/** Of ASCII, only these three have a canonical equivalent. */
const HAS_EQUIVALENTS = /[^\p{ASCII}]|[K;`]/u;
const SEPARATOR = sep === "/" ? /\// : /[\\/]/;

/** For each folder, its entries by their composed form. One check shares it, so that a folder is read once. */
export type Listings = Map<string, Map<string, string[]>>;

/** Where an absolute path leads, whether or not anything is there yet. Throws where that cannot be told. */
export function realLocation(path: string, entry = entryAt(path)): string {
  return entry && unlessAbsent(() => realpathSync.native(path)) === path ? path : followSegments(path);
}

/**
 * The path as the disk spells it. Where a name is missing, some servers open one that is equal to it in Unicode and
 * others create it. Given the disk's spelling, both go to the place that was checked.
 */
export function spelledAsOnDisk(path: string, listings: Listings = new Map()): string {
  if (!HAS_EQUIVALENTS.test(path) || entryAt(path)) return path;
  const pending = segmentsOf(path).reverse();
  let folder = parse(path).root;
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    const spelling = entryAt(join(folder, name)) ? name : equivalentIn(folder, name, listings);
    if (spelling === undefined) return join(folder, name, ...pending.reverse());
    folder = join(folder, spelling);
  }
  return folder;
}

/** Walks as the kernel does, but goes on past what is missing: a write through a dangling symlink creates its target. */
function followSegments(path: string): string {
  const pending = segmentsOf(path).reverse();
  const missing: string[] = [];
  let reached = parse(path).root;
  let symlinks = 0;
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    if (name === "..") {
      if (missing.pop() === undefined) reached = dirname(reached);
      continue;
    }
    const next = join(reached, name);
    const entry = missing.length === 0 ? entryAt(next) : undefined;
    if (!entry) missing.push(name);
    else if (!entry.isSymbolicLink()) reached = next;
    else {
      if (++symlinks > MAX_SYMLINKS) throw new Error("the symlinks form a loop");
      const target = targetOf(next);
      if (isAbsolute(target)) reached = parse(target).root;
      pending.push(...segmentsOf(target).reverse());
    }
  }
  // On a disk that ignores case, this gives the part that exists its true spelling.
  return join(realpathSync.native(reached), ...missing);
}

function targetOf(symlink: string): string {
  if (symlink.startsWith("/proc/")) throw new Error("a link such as /proc/self leads the server somewhere else");
  const target = readlinkSync(symlink);
  if (target.includes("\uFFFD")) throw new Error("a target that is not UTF-8 cannot be read as it is");
  return target;
}

function equivalentIn(folder: string, name: string, listings: Listings): string | undefined {
  if (!HAS_EQUIVALENTS.test(name)) return undefined;
  let listing = listings.get(folder);
  if (!listing) {
    listing = new Map();
    for (const entry of namesIn(folder).filter((entry) => HAS_EQUIVALENTS.test(entry))) {
      listing.set(entry.normalize(), [...(listing.get(entry.normalize()) ?? []), entry]);
    }
    listings.set(folder, listing);
  }
  const spellings = listing.get(name.normalize()) ?? [];
  if (spellings.length > 1) throw new Error("a name has several spellings on the disk");
  return spellings[0];
}

function segmentsOf(path: string): string[] {
  const segments = path.slice(parse(path).root.length).split(SEPARATOR);
  return segments.filter((segment) => segment !== "" && segment !== ".");
}

export const entryAt = (path: string) => unlessAbsent(() => lstatSync(path, { throwIfNoEntry: false }));
const namesIn = (folder: string) => unlessAbsent(() => readdirSync(folder)) ?? [];

function unlessAbsent<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw error;
  }
}
