// When a client counts as having stopped reading, on every front.

export const STALL_MS = 5000;
/** Large output goes in slices, since only a finished write shows that the client is still reading. */
export const SLICE_BYTES = 512 * 1024;
/** A client that reads, but more slowly than its server writes, must not fill the memory either. */
export const MAX_BACKLOG_BYTES = 128 * 1024 * 1024;
