import type { IncomingMessage } from "node:http";

const utf8 = new TextDecoder();

/** Calls back with undefined as soon as the body is known to be too large, and not at all if the client goes. */
export function readBody(request: IncomingMessage, maxBytes: number, done: (body: string | undefined) => void): void {
  if (Number(request.headers["content-length"]) > maxBytes) {
    done(undefined);
    return;
  }
  let chunks: Buffer[] | undefined = [];
  let bytes = 0;
  request.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks?.push(chunk);
    else if (chunks) {
      // The rest is read and dropped, so that a client that is still sending gets to see the refusal.
      chunks = undefined;
      done(undefined);
    }
  });
  request.on("end", () => {
    if (chunks) done(utf8.decode(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
  });
}
