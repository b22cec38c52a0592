import { isAbsolute, resolve, sep } from "node:path";
import { remembering } from "../remembering.ts";
import { isFileUri, parseFileUri } from "./file-uri.ts";
import { realLocation, spelledAsOnDisk } from "./real-location.ts";
import { resolveRemote, shareOf } from "./windows.ts";

export interface Place {
  readonly path: string;
  /** With symlinks resolved. */
  readonly real: string;
}

interface Located extends Place {
  readonly caseless: string;
}

/** A file that is yet to be created has no spelling on a disk that ignores case. */
export const caseless = (path: string) => path.toLowerCase();

/** Each costs a look at the disk. Leaving out the rest only narrows. */
const MAX_CLIENT_ROOTS = 256;
const REMEMBER_MS = 1000;

let located = { placeOf: remembering(lookUp), until: 0 };

/** Whole segments are compared: `/a/b` does not contain `/a/bc`. */
export function contains(folder: string, path: string): boolean {
  const separator = folder[0] === "/" ? "/" : sep;
  const endsThere = path.length === folder.length || path[folder.length] === separator || folder.at(-1) === separator;
  // Each path is compared with every root and protected file, and `startsWith` is slower than this on Node 20.
  return endsThere && path.slice(0, folder.length) === folder;
}

/** Where a root or a protected file is, as of the last second. Never for a path that is being checked. */
export function locate(path: string): Located | undefined {
  const now = performance.now();
  if (now > located.until) located = { placeOf: remembering(lookUp), until: now + REMEMBER_MS };
  return located.placeOf(path);
}

/** The mode's roots narrowed by the client's, or whichever there is. A root that cannot be located allows nothing. */
export function effectiveRoots(
  modeRoots: readonly string[] | undefined,
  clientUris: readonly string[] | undefined,
  onDisk: boolean,
): Place[] {
  const placeAll = (paths: readonly string[]) =>
    paths.map(onDisk ? locate : asText).filter((place) => place !== undefined);
  const own = modeRoots && placeAll(modeRoots);
  const offered = clientUris?.slice(0, MAX_CLIENT_ROOTS).flatMap((uri) => clientRootPath(uri, onDisk));
  const clients = offered && placeAll(offered.filter((path) => !onDisk || mayLookAt(path, own ?? [])));
  if (!own || !clients) return own ?? clients ?? [];
  return own.flatMap((root) =>
    clients.flatMap((client) => {
      if (contains(client.real, root.real)) return [root];
      return contains(root.real, client.real) ? [client] : [];
    }),
  );
}

/** A network share is looked at only if one of the roots is on it. */
export function mayLookAt(path: string, roots: readonly Place[]): boolean {
  const share = shareOf(path);
  return share === undefined || roots.some((root) => shareOf(root.path) === share || shareOf(root.real) === share);
}

/** The specification asks for `file:` URIs, but some clients send plain paths. */
function clientRootPath(uri: string, onDisk: boolean): string[] {
  const path = isFileUri(uri) ? parseFileUri(uri, onDisk)?.path : uri;
  return path !== undefined && isAbsolute(path) && path.length <= 4096 ? [path] : [];
}

function asText(text: string): Place {
  const path = resolveRemote(text);
  return { path, real: path };
}

function lookUp(text: string): Located | undefined {
  try {
    const path = spelledAsOnDisk(resolve(text));
    const real = realLocation(path);
    return { path, real, caseless: caseless(real) };
  } catch {
    return undefined;
  }
}
