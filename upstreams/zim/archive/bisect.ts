/** The first position in 0..count for which `isBefore` is false. */
export function bisect(count: number, isBefore: (position: number) => boolean): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Compares `bytes[start..end]` with `key`. For short keys this is several times faster than Buffer's native call. */
export function compareBytes(bytes: Buffer, start: number, end: number, key: Buffer): number {
  const shared = Math.min(end - start, key.length);
  for (let at = 0; at < shared; at++) {
    const difference = (bytes[start + at] as number) - (key[at] as number);
    if (difference !== 0) return difference;
  }
  return end - start - key.length;
}
