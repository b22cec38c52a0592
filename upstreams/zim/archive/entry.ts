import { compareBytes } from "./bisect.ts";
import type { ArchiveFile } from "./file.ts";
import type { Header } from "./header.ts";

interface Named {
  readonly index: number;
  readonly namespace: string;
  /** The path within the namespace, as the bytes by which entries are sorted. */
  readonly key: Buffer;
  /** The path that callers use. */
  readonly path: string;
  readonly title: string;
}

export interface Item extends Named {
  readonly mimeType: string;
  readonly cluster: number;
  readonly blob: number;
}

interface Redirect extends Named {
  readonly target: number;
}

export type Entry = Item | Redirect;

export const redirectMarker = 0xffff;
const firstObsoleteMarker = 0xfffd;
const noEntry = 0xffffffff;

export const isRedirect = (entry: Entry) => "target" in entry;
export const isHtml = ({ mimeType }: Item) => /^(text\/html|application\/xhtml)/i.test(mimeType);
export const isText = ({ mimeType }: Item) => /^text\/|[/+](json|xml|javascript)\s*(;|$)/i.test(mimeType);

function pathOffset(mime: number): number {
  if (mime === redirectMarker) return 12;
  return mime >= firstObsoleteMarker ? 8 : 16;
}

/** Whether the entry at a position sorts before a path. Only the bytes that decide it are looked at. */
export function sortsBefore(file: ArchiveFile, position: number, namespace: string, key: Buffer): boolean {
  const [bytes, at] = file.peek(position, Math.max(4, Math.min(16 + key.length, file.size - position)));
  const pathAt = at + pathOffset(bytes.readUInt16LE(at));
  // A path that is too short ends in a NUL, which sorts before any byte of the key.
  const order = bytes.readUInt8(at + 3) - namespace.charCodeAt(0);
  return (order || compareBytes(bytes, pathAt, pathAt + key.length, key)) < 0;
}

export function readEntry(file: ArchiveFile, header: Header, index: number, position: number): Entry {
  // An entry does not state its length, and nearly all are short.
  for (const length of [256, 64 * 1024]) {
    const bytes = file.readSmall(position, Math.min(length, file.size - position));
    if (bytes.length < 12) break;
    const mime = bytes.readUInt16LE(0);
    const pathAt = pathOffset(mime);
    const pathEnd = bytes.indexOf(0, pathAt);
    const titleEnd = bytes.indexOf(0, pathEnd + 1);
    if (pathEnd < 0 || titleEnd < 0) continue;

    const namespace = String.fromCharCode(bytes.readUInt8(3));
    const key = bytes.subarray(pathAt, pathEnd);
    const name = key.toString();
    const path = header.hasContentNamespace && namespace === "C" ? name : `${namespace}/${name}`;
    const title = bytes.toString("utf8", pathEnd + 1, titleEnd) || name;
    if (mime >= firstObsoleteMarker) {
      return { index, namespace, key, path, title, target: mime === redirectMarker ? bytes.readUInt32LE(8) : noEntry };
    }
    const mimeType = header.mimeTypes[mime];
    if (mimeType === undefined) throw file.damaged(`entry ${index} has an unknown content type`);
    return {
      index,
      namespace,
      key,
      path,
      title,
      mimeType,
      cluster: bytes.readUInt32LE(8),
      blob: bytes.readUInt32LE(12),
    };
  }
  throw file.damaged(`entry ${index} has no end`);
}
