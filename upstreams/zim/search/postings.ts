import { Decoder, damagedIndex, readSortableId, sortableId } from "./encoding.ts";
import { Cursor, lookUp, type Table } from "./table.ts";

/** Stands for "no more documents". It is the largest integer that V8 keeps unboxed. */
export const end = 0x7fffffff;

export interface Documents {
  readonly frequency: number;
  /** Moves to the first document from `target` on, never backwards, and returns its id or `end`. */
  advance(target: number): number;
}

/** The documents that hold one term. Only the chunks that a search lands in are read. */
export class PostingList implements Documents {
  readonly frequency: number;
  /** How often the term occurs in the current document. */
  occurrences = 0;
  #document = 0;
  #chunk: Decoder;
  #chunkLast = 0;
  #isLastChunk = false;

  /** `chunkPrefix` and a document id make the key of each chunk after the first. */
  static open(table: Table, key: Buffer, chunkPrefix: Buffer): PostingList | undefined {
    const tag = lookUp(table, key);
    return tag && new PostingList(table, chunkPrefix, new Decoder(tag));
  }

  private constructor(
    readonly table: Table,
    readonly chunkPrefix: Buffer,
    first: Decoder,
  ) {
    this.#chunk = first;
    this.frequency = first.varint();
    first.varint(); // The occurrences in all documents, which BM25 does not use.
    this.#enterChunk(first, first.varint() + 1);
  }

  advance(target: number): number {
    if (target > this.#chunkLast) this.#seekChunk(target);
    let document = this.#document;
    if (document >= target) return document;
    const chunk = this.#chunk;
    let occurrences: number;
    do {
      document += chunk.varint() + 1;
      occurrences = chunk.varint();
    } while (document < target);
    if (document > this.#chunkLast) throw damagedIndex("a posting lies outside its chunk");
    this.occurrences = occurrences;
    this.#document = document;
    return document;
  }

  #seekChunk(target: number): void {
    if (!this.#isLastChunk && target < end) {
      const cursor = new Cursor(this.table, Buffer.concat([this.chunkPrefix, sortableId(target)]));
      this.#enterIfAhead(cursor);
      if (target <= this.#chunkLast) return;
      if (!this.#isLastChunk) {
        if (cursor.next()) this.#enterIfAhead(cursor);
        if (target > this.#chunkLast) throw damagedIndex("a posting list breaks off");
        return;
      }
    }
    this.#document = end;
    this.#chunkLast = end;
  }

  #enterIfAhead(cursor: Cursor): void {
    const { key } = cursor;
    const { length } = this.chunkPrefix;
    if (key.length <= length || !key.subarray(0, length).equals(this.chunkPrefix)) return;
    const first = readSortableId(key.subarray(length));
    if (first > this.#chunkLast) this.#enterChunk(new Decoder(cursor.takeTag()), first);
  }

  #enterChunk(chunk: Decoder, first: number): void {
    this.#isLastChunk = chunk.varint() === "1".charCodeAt(0);
    const last = first + chunk.varint();
    if (last >= end) throw damagedIndex("a document id is too large");
    this.#chunk = chunk;
    this.#chunkLast = last | 0;
    this.#document = first | 0;
    this.occurrences = chunk.varint();
  }
}

export function anyOf(lists: Documents[]): Documents {
  return {
    frequency: lists.reduce((sum, { frequency }) => sum + frequency, 0),
    advance: (target) => lists.reduce((lowest, list) => Math.min(lowest, list.advance(target)), end),
  };
}

/** The rarest list proposes each document, and the others skip to it. */
export function allOf(lists: Documents[]): Pick<Documents, "advance"> {
  const [rarest, ...others] = lists.toSorted((one, other) => one.frequency - other.frequency);
  if (!rarest || others.length === 0) return rarest ?? anyOf([]);
  return {
    advance(target) {
      let document = rarest.advance(target);
      for (let agreed = 0; agreed < others.length && document !== end; ) {
        const next = (others[agreed] as Documents).advance(document);
        if (next === document) agreed++;
        else {
          document = rarest.advance(next);
          agreed = 0;
        }
      }
      return document;
    },
  };
}
