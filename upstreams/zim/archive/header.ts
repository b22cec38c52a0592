import { redacted, ZimError } from "../errors.ts";
import { type ArchiveFile, readUint64 } from "./file.ts";

export const headerBytes = 80;
export const magicNumber = 72173914;
const mimeListBytes = 64 * 1024;

export interface Header {
  readonly uuid: string;
  /** From format 6.1, all content lies in namespace C, and public paths leave that out. */
  readonly hasContentNamespace: boolean;
  readonly entryCount: number;
  readonly clusterCount: number;
  readonly pathListAt: number;
  readonly titleListAt: number | undefined;
  readonly clusterListAt: number;
  readonly checksumAt: number | undefined;
  readonly mainPage: number | undefined;
  readonly mimeTypes: string[];
}

export function readHeader(file: ArchiveFile): Header {
  const refusal = (cause: string) => new ZimError("archive", `${redacted(file.path)} ${cause}.`);
  if (file.size < headerBytes) throw refusal("is too short to be a ZIM archive");
  const bytes = file.read(0, headerBytes);
  if (bytes.readUInt32LE(0) !== magicNumber) throw refusal("is not a ZIM archive");
  const [major, minor] = [bytes.readUInt16LE(4), bytes.readUInt16LE(6)];
  if (major !== 5 && major !== 6) throw refusal(`has format ${major}.${minor}; only formats 5 and 6 can be read`);

  const mimeListAt = readUint64(bytes, 56);
  // The oldest archives have a shorter header, which ends before the position of the checksum.
  const checksumAt = mimeListAt < headerBytes ? undefined : readUint64(bytes, 72);
  if (checksumAt !== undefined && checksumAt + 16 !== file.size) {
    throw file.damaged(
      `it has ${file.size} bytes where its header says ${checksumAt + 16}, as after a cut-off download`,
    );
  }
  const mainPage = bytes.readUInt32LE(64);
  const header = {
    uuid: bytes.toString("hex", 8, 24).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
    hasContentNamespace: minor >= 1,
    entryCount: bytes.readUInt32LE(24),
    clusterCount: bytes.readUInt32LE(28),
    pathListAt: readUint64(bytes, 32),
    titleListAt: bytes.readBigInt64LE(40) === -1n ? undefined : readUint64(bytes, 40),
    clusterListAt: readUint64(bytes, 48),
    checksumAt,
    mainPage: mainPage === 0xffffffff ? undefined : mainPage,
    mimeTypes: readMimeTypes(file, mimeListAt),
  };
  const listsEnd = Math.max(header.pathListAt + 8 * header.entryCount, header.clusterListAt + 8 * header.clusterCount);
  if (listsEnd > file.size) throw file.damaged("its header counts more entries or clusters than the file holds");
  return header;
}

function readMimeTypes(file: ArchiveFile, position: number): string[] {
  const bytes = file.read(position, Math.min(mimeListBytes, file.size - position));
  const end = bytes[0] === 0 ? 0 : bytes.indexOf("\0\0");
  if (end < 0) throw file.damaged("its list of content types has no end");
  return bytes.toString("latin1", 0, end).split("\0");
}
