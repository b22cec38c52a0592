import { createHash } from "node:crypto";
import { redirectMarker } from "../archive/entry.ts";
import { headerBytes, magicNumber } from "../archive/header.ts";

/** Paths include their namespace, as in `C/Tides`. */
export type Source = { path: string; title?: string } & (
  | { mimeType: string; content: string | Buffer }
  | { redirect: string }
);

interface Layout {
  readonly mainPage?: string;
  readonly version?: [major: number, minor: number];
  readonly offsetBytes?: 4 | 8;
  readonly compression?: { type: number; pack(cluster: Buffer): Uint8Array };
}

const blobsPerCluster = 16;

/** Writes a small archive in memory. The same input gives the same bytes. */
export function writeArchive(sources: Source[], layout: Layout = {}): Buffer {
  const { version = [6, 1], mainPage } = layout;
  const byBytes = (one: string, other: string) => Buffer.from(one).compare(Buffer.from(other));
  const entries = sources.toSorted((one, other) => byBytes(one.path, other.path));
  const indexes = new Map(entries.map(({ path }, index) => [path, index]));
  const indexOf = (path: string | undefined) => indexes.get(path ?? "") ?? 0xffffffff;
  const mimeTypes = [...new Set(entries.flatMap((entry) => ("mimeType" in entry ? entry.mimeType : [])))];

  const groups: { isIndex: boolean; blobs: Buffer[] }[] = [];
  const directory = entries.map((entry) => {
    const start = (mime: number) => Buffer.concat([numbers(2, mime), Buffer.from(`\0${entry.path[0]}\0\0\0\0`)]);
    const strings = Buffer.from(`${entry.path.slice(2)}\0${entry.title ?? ""}\0`);
    if ("redirect" in entry) {
      return Buffer.concat([start(redirectMarker), numbers(4, indexOf(entry.redirect)), strings]);
    }
    const isIndex = entry.path.startsWith("X/");
    let group = groups.at(-1);
    if (group?.isIndex !== isIndex || group.blobs.length === blobsPerCluster) {
      group = { isIndex, blobs: [] };
      groups.push(group);
    }
    const place = numbers(4, groups.length - 1, group.blobs.push(Buffer.from(entry.content)) - 1);
    return Buffer.concat([start(mimeTypes.indexOf(entry.mimeType)), place, strings]);
  });
  // Indexes are read in place, so they are never compressed.
  const clusters = groups.map(({ isIndex, blobs }) =>
    writeCluster(blobs, isIndex ? { ...layout, compression: undefined } : layout),
  );
  const titleKey = ({ path, title }: Source) => path.slice(0, 2) + (title ?? path.slice(2));
  const byTitle = entries.toSorted((one, other) => byBytes(titleKey(one), titleKey(other)));

  const parts: Buffer[] = [];
  let size = headerBytes;
  const append = (part: Buffer) => {
    parts.push(part);
    size += part.length;
    return size - part.length;
  };
  const mimeListAt = append(Buffer.from(`${mimeTypes.join("\0")}\0\0`));
  const clusterPositions = clusters.map(append);
  const pathListAt = append(numbers(8, ...directory.map(append)));
  const titleListAt = append(numbers(4, ...byTitle.map(({ path }) => indexOf(path))));
  const clusterListAt = append(numbers(8, ...clusterPositions));
  const body = Buffer.concat(parts);
  const header = Buffer.concat([
    numbers(4, magicNumber),
    numbers(2, ...version),
    md5(body),
    numbers(4, entries.length, clusters.length),
    numbers(8, pathListAt, titleListAt, clusterListAt, mimeListAt),
    numbers(4, indexOf(mainPage), indexOf(undefined)),
    numbers(8, size),
  ]);
  return Buffer.concat([header, body, md5(header, body)]);
}

function writeCluster(blobs: Buffer[], { offsetBytes = 4, compression }: Layout): Buffer {
  const offsets = [offsetBytes * (blobs.length + 1)];
  for (const blob of blobs) offsets.push((offsets.at(-1) ?? 0) + blob.length);
  const cluster = Buffer.concat([numbers(offsetBytes, ...offsets), ...blobs]);
  const info = (compression?.type ?? 1) | (offsetBytes === 8 ? 0x10 : 0);
  return Buffer.concat([Buffer.of(info), compression?.pack(cluster) ?? cluster]);
}

function numbers(width: number, ...values: number[]): Buffer {
  const bytes = Buffer.alloc(width * values.length);
  for (const [at, value] of values.entries()) bytes.writeUIntLE(value, at * width, Math.min(width, 6));
  return bytes;
}

const md5 = (...parts: Buffer[]) => parts.reduce((hash, part) => hash.update(part), createHash("md5")).digest();
