import { isAbsolute, resolve, sep } from "node:path";
import { LRUCache } from "lru-cache";
import { isFileUri, parseFileUri } from "./file-uri.ts";
import { realLocation, spelledAsOnDisk } from "./real-location.ts";

export interface Place {
  readonly path: string;
  /** With symlinks resolved. */
  readonly real: string;
}

/** Each costs a look at the disk. Leaving out the rest only narrows. */
const MAX_CLIENT_ROOTS = 256;
const REMEMBER_MS = 1000;

const located = new LRUCache<string, { readonly place?: Place; readonly until: number }>({ max: 4096 });

/** Whole segments are compared: `/a/b` does not contain `/a/bc`. */
export function contains(folder: string, path: string): boolean {
  if (!path.startsWith(folder)) return false;
  return path.length === folder.length || folder.endsWith(sep) || path[folder.length] === sep;
}

/** Where a root or a protected file is, as of the last second. Never for a path that is being checked. */
export function locate(path: string): Place | undefined {
  const now = performance.now();
  let entry = located.get(path);
  if (!entry || entry.until < now) {
    entry = { place: lookUp(path), until: now + REMEMBER_MS };
    located.set(path, entry);
  }
  return entry.place;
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
  const clients = clientUris && placeAll(clientUris.slice(0, MAX_CLIENT_ROOTS).flatMap(clientRootPath));
  if (!own || !clients) return own ?? clients ?? [];
  return own.flatMap((root) =>
    clients.flatMap((client) => {
      if (contains(client.real, root.real)) return [root];
      return contains(root.real, client.real) ? [client] : [];
    }),
  );
}

/** The specification asks for `file:` URIs, but some clients send plain paths. */
function clientRootPath(uri: string): string[] {
  const path = isFileUri(uri) ? parseFileUri(uri)?.path : uri;
  return path !== undefined && isAbsolute(path) && path.length <= 4096 ? [path] : [];
}

function asText(text: string): Place {
  const path = resolve(text);
  return { path, real: path };
}

function lookUp(text: string): Place | undefined {
  try {
    const path = spelledAsOnDisk(resolve(text));
    return { path, real: realLocation(path) };
  } catch {
    return undefined;
  }
}
