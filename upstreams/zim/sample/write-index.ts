import { glassSignature, lengthsKey, metadataPrefix } from "../search/database.ts";
import { sortableId } from "../search/encoding.ts";
import { directoryAt, itemFlags } from "../search/table.ts";
import { characterGrams, isCjk, stemmerFor, words } from "../search/terms.ts";

type Row = [key: Buffer, tag: Buffer];
type Posting = [document: number, occurrences: number];

interface TreeItem {
  readonly key: Buffer;
  readonly component: number;
  readonly bytes: Buffer;
}

const blockBytes = 2048;
const componentBytes = 200;
const postingsPerChunk = 200;
const maxWordBytes = 64;

/** A Xapian glass database with the two tables that a full-text search reads. Paths include their namespace. */
export function writeIndex(documents: { path: string; text: string }[], language: string): Buffer {
  const stem = stemmerFor(language);
  const postings = new Map<string, Posting[]>();
  const lengths = documents.map(({ text }, at): Posting => {
    const terms = words(text)
      .flatMap((word) => (isCjk(word) ? characterGrams(word) : stem(word)))
      .filter((term) => Buffer.byteLength(term) <= maxWordBytes);
    for (const term of terms) {
      const list = postings.get(term) ?? [];
      const last = list.at(-1);
      if (last?.[0] === at + 1) last[1]++;
      else list.push([at + 1, 1]);
      postings.set(term, list);
    }
    return [at + 1, terms.length];
  });

  const metadata = Object.entries({ language, kind: "fulltext", data: "fullPath" });
  const blocks = [Buffer.alloc(blockBytes)];
  const tables = [
    [
      ...metadata.map(([name, value]): Row => [Buffer.concat([metadataPrefix, Buffer.from(name)]), Buffer.from(value)]),
      ...chunks(lengthsKey, lengthsKey, lengths),
      ...[...postings].flatMap(([term, list]) => chunks(Buffer.from(term), Buffer.from(`${term}\0`), list)),
    ],
    documents.map(({ path }, at): Row => [sortableId(at + 1), Buffer.from(path)]),
  ].map((rows) => writeTable(rows, blocks));

  const emptyTable = varints(0, 1, 0, blockBytes / 2048, 0, 0);
  const longest = lengths.reduce((most, [, length]) => Math.max(most, length), 0);
  const statistics = varints(documents.length, 0, 1, longest, 0, 0, sum(lengths), 0);
  const version = [
    glassSignature,
    Buffer.alloc(16, 1),
    varints(1),
    ...tables,
    ...Array(4).fill(emptyTable),
    statistics,
  ];
  blocks[0]?.set(Buffer.concat(version));
  return Buffer.concat(blocks);
}

const sum = (list: Posting[]) => list.reduce((total, [, occurrences]) => total + occurrences, 0);

function varints(...values: number[]): Buffer {
  const bytesOf = (value: number): number[] =>
    value < 128 ? [value] : [128 + (value % 128), ...bytesOf(Math.floor(value / 128))];
  return Buffer.from(values.flatMap(bytesOf));
}

function chunks(key: Buffer, chunkPrefix: Buffer, list: Posting[]): Row[] {
  return Array.from({ length: Math.ceil(list.length / postingsPerChunk) }, (_, number) => {
    const part = list.slice(number * postingsPerChunk, (number + 1) * postingsPerChunk);
    const ids = part.map(([document]) => document);
    const [first, last] = [Math.min(...ids), Math.max(...ids)];
    const isLast = (number + 1) * postingsPerChunk >= list.length;
    const steps = part.flatMap(([document, occurrences], at) =>
      at ? [document - (ids[at - 1] ?? 0) - 1, occurrences] : occurrences,
    );
    const body = Buffer.concat([Buffer.from(isLast ? "1" : "0"), varints(last - first, ...steps)]);
    if (number > 0) return [Buffer.concat([chunkPrefix, sortableId(first)]), body];
    return [key, Buffer.concat([varints(list.length, sum(list), first - 1), body])];
  });
}

function bigEndian(value: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}

/** Adds the table's blocks, level by level from the leaves, and returns its descriptor. */
function writeTable(rows: Row[], blocks: Buffer[]): Buffer {
  const empty: Row = [Buffer.alloc(0), Buffer.alloc(0)];
  let items = [empty, ...rows].sort(([one], [other]) => one.compare(other)).flatMap(leafItems);
  for (let level = 0; ; level++) {
    items = fillBlocks(items).map((group) => {
      const { key, component } = group[0] as TreeItem;
      const child = blocks.push(writeBlock(group, level)) - 1;
      return {
        key,
        component,
        bytes: Buffer.concat([bigEndian(child, 4), bigEndian(key.length, 1), key, bigEndian(component, 2)]),
      };
    });
    if (items.length === 1) return varints(blocks.length - 1, level * 4, rows.length, blockBytes / 2048, 0, 0);
  }
}

function leafItems([key, tag]: Row): TreeItem[] {
  const count = Math.ceil(tag.length / componentBytes) || 1;
  return Array.from({ length: count }, (_, at) => {
    const data = tag.subarray(at * componentBytes, (at + 1) * componentBytes);
    const body = Buffer.concat([bigEndian(key.length, 1), key, ...(at > 0 ? [bigEndian(at + 1, 2)] : []), data]);
    const flags = (at === 0 ? itemFlags.first : 0) | (at === count - 1 ? itemFlags.last : 0);
    return { key, component: at + 1, bytes: Buffer.concat([bigEndian(flags | (body.length - 1), 2), body]) };
  });
}

function fillBlocks(items: TreeItem[]): TreeItem[][] {
  const groups: TreeItem[][] = [];
  let free = 0;
  for (const item of items) {
    if (item.bytes.length + 2 > free) {
      groups.push([]);
      free = blockBytes - directoryAt;
    }
    groups.at(-1)?.push(item);
    free -= item.bytes.length + 2;
  }
  return groups;
}

function writeBlock(items: TreeItem[], level: number): Buffer {
  const block = Buffer.alloc(blockBytes);
  const directoryEnd = directoryAt + 2 * items.length;
  let itemAt = blockBytes;
  for (const [index, { bytes }] of items.entries()) {
    itemAt -= bytes.length;
    block.set(bytes, itemAt);
    block.writeUInt16BE(itemAt, directoryAt + 2 * index);
  }
  const free = bigEndian(itemAt - directoryEnd, 2);
  block.set(Buffer.concat([bigEndian(1, 4), bigEndian(level, 1), free, free, bigEndian(directoryEnd, 2)]));
  return block;
}
