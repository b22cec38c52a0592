import { buffer } from "node:stream/consumers";
import { decompress, init } from "@bokuweb/zstd-wasm";
import xz from "xz-decompress";
import type { ArchiveFile } from "./file.ts";

// An archive stores neither size of a compressed cluster, and the decoders reject trailing bytes. So each format's
// framing is walked first, which finds the end and bounds the output before anything is allocated.

const maxClusterBytes = 128 * 1024 * 1024;
const maxFramingSteps = 100_000;
const zstdBlockBytes = 128 * 1024;

await init();

class Framing {
  length = 0;
  #steps = 0;

  constructor(
    readonly file: ArchiveFile,
    readonly start: number,
  ) {}

  take(count: number): Buffer {
    if (++this.#steps > maxFramingSteps) throw this.file.damaged("a compressed cluster has no end");
    this.length += count;
    return this.file.read(this.start + this.length - count, count);
  }

  skip(count: number): void {
    this.length += count;
    this.checkSize(this.length);
  }

  checkSize(bytes: number): void {
    if (bytes > maxClusterBytes) throw this.file.damaged("a compressed cluster is larger than 128 MiB");
  }

  /** Hands a decoder everything that was walked over. */
  async decode(format: string, decoder: (input: Buffer) => Promise<Uint8Array> | Uint8Array): Promise<Buffer> {
    const input = this.file.read(this.start, this.length);
    try {
      const output = await decoder(input);
      return Buffer.from(output.buffer, output.byteOffset, output.length);
    } catch {
      throw this.file.damaged(`a cluster holds invalid ${format} data`);
    }
  }
}

/** RFC 8878, section 3.1.1. */
export function readZstd(file: ArchiveFile, start: number): Promise<Buffer> {
  const frame = new Framing(file, start);
  if (frame.take(4).readUInt32LE() !== 0xfd2fb528) throw file.damaged("a cluster holds invalid zstd data");
  const flags = frame.take(1).readUInt8();
  const isSingleSegment = (flags & 0x20) !== 0;
  frame.skip((isSingleSegment ? 0 : 1) + ((1 << (flags & 3)) >> 1));
  const declaredSize = frame.take(flags >> 6 ? 1 << (flags >> 6) : Number(isSingleSegment));
  frame.checkSize(declaredSize.reduceRight((size, byte) => size * 256 + byte, 0));

  let [compressedBlocks, plainBytes] = [0, 0];
  for (let isLast = false; !isLast; ) {
    const header = frame.take(3).readUIntLE(0, 3);
    const [type, size] = [(header >> 1) & 3, header >> 3];
    isLast = (header & 1) === 1;
    frame.skip(type === 1 ? 1 : size);
    if (type === 2) compressedBlocks++;
    else plainBytes += size;
  }
  frame.checkSize(plainBytes);
  if (flags & 4) frame.skip(4);

  const defaultHeapSize = Math.min(plainBytes + compressedBlocks * zstdBlockBytes, maxClusterBytes);
  return frame.decode("zstd", (input) => decompress(input, { defaultHeapSize }));
}

/** The .xz file format, sections 2 to 4: a header, blocks of LZMA2 chunks, an index and a footer. */
export function readXz(file: ArchiveFile, start: number): Promise<Buffer> {
  const stream = new Framing(file, start);
  const byte = () => stream.take(1).readUInt8();
  const chunkSize = () => stream.take(2).readUInt16BE() + 1;
  const alignToFour = () => stream.skip(-stream.length & 3);
  const varint = (): number => {
    const low = byte();
    return low < 0x80 ? low : low - 0x80 + 0x80 * byte();
  };

  const checkType = stream.take(12).readUInt8(7) & 15;
  let outputBytes = 0;
  for (let headerWords = byte(); headerWords !== 0; headerWords = byte()) {
    stream.skip(headerWords * 4 + 3);
    for (let control = byte(); control !== 0; control = byte()) {
      const unpacked = chunkSize() + (control >= 0x80 ? (control & 0x1f) << 16 : 0);
      outputBytes += unpacked;
      stream.checkSize(outputBytes);
      stream.skip(control >= 0x80 ? chunkSize() + Number(control >= 0xc0) : unpacked);
    }
    alignToFour();
    stream.skip(checkType && 4 << Math.floor((checkType - 1) / 3));
  }
  for (let numbers = 2 * varint(); numbers > 0; ) if (byte() < 0x80) numbers--;
  alignToFour();
  stream.skip(4 + 12);

  return stream.decode("xz", (input) => buffer(new xz.XzReadableStream(new Blob([input]).stream())));
}
