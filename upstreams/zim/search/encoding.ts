// The search indexes are Xapian "glass" databases. These are the encodings that all their tables share.

/** The index cannot be used, though the rest of the archive may be sound. */
export class UnusableIndex extends Error {}

export const damagedIndex = (cause: string) => new UnusableIndex(`is damaged (${cause})`);

export class Decoder {
  constructor(
    readonly bytes: Buffer,
    public position = 0,
  ) {}

  /** Seven bits a byte, lowest first. */
  varint(): number {
    // Totals pass 2^32, so shifting will not do.
    for (let value = 0, scale = 1; scale < 2 ** 64; scale *= 128) {
      const byte = this.bytes[this.position++];
      if (byte === undefined) break;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw damagedIndex("a number has no end");
  }

  skipString(): void {
    const length = this.varint();
    this.position += length;
  }
}

/** A document id that sorts bytewise: big-endian, after one leading 1 bit for each byte beyond two. */
export function sortableId(id: number): Buffer {
  let extra = 0;
  while (id >= 2 ** (15 + 7 * extra)) extra++;
  const bytes = Buffer.alloc(2 + extra);
  bytes.writeUIntBE(id, 0, bytes.length);
  bytes.writeUInt8(bytes.readUInt8() | ((0xff00 >> extra) & 0xff));
  return bytes;
}

export function readSortableId(bytes: Buffer): number {
  if (bytes.length < 2 || bytes.length > 5) throw damagedIndex("a key is malformed");
  return bytes.readUIntBE(0, bytes.length) % 2 ** (1 + 7 * bytes.length);
}
