const LINE = 'A line of a "large" file, with an accent (é), the number 20240229 and a line break to escape.\n';

/** 10 MB that need the escaping and decoding of real text. */
export const largeText = () => LINE.repeat(Math.ceil(10_000_000 / Buffer.byteLength(LINE)));
