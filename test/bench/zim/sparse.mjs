import { closeSync, openSync, writeSync } from "node:fs";

const gap = 5 * 2 ** 30;

/** Writes an archive again with all but its header and content types moved past 5 GiB. The gap takes no disk space. */
export function writeSparse(archive, path) {
  const moved = Buffer.from(archive);
  const shift = (at) => moved.writeBigUInt64LE(moved.readBigUInt64LE(at) + BigInt(gap), at);
  for (const [countAt, listAt] of [
    [24, 32],
    [28, 48],
  ]) {
    const list = Number(archive.readBigUInt64LE(listAt));
    for (let index = 0; index < archive.readUInt32LE(countAt); index++) shift(list + 8 * index);
  }
  for (const at of [32, 40, 48, 72]) if (archive.readBigInt64LE(at) !== -1n) shift(at);

  const fd = openSync(path, "w");
  writeSync(fd, moved, 0, moved.indexOf("\0\0", 80) + 2, 0);
  writeSync(fd, moved, 0, moved.length, gap);
  closeSync(fd);
}
