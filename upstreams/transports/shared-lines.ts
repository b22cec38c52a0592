import { oversizeFailure } from "../failure.ts";
import { idNearEnds, LineReader } from "../protocol/lines.ts";
import type { Receiver } from "./transport.ts";

const STARTS_AS_REQUEST = /^[^{]*\{[^{]*"method"/;

/** Reads a stream that carries the replies of many calls, where an oversize line must fail its own call only. */
export function sharedLineReader(receiver: Receiver, line: (text: string) => void): LineReader {
  return new LineReader({
    maxBytes: () => receiver.maxBytes(),
    line,
    oversize(head, tail) {
      // A server's own requests have ids too, which must not be taken for ours.
      const id = STARTS_AS_REQUEST.test(head) ? undefined : idNearEnds(head.slice(head.indexOf("{")), tail);
      if (id === undefined) receiver.log.warn({ start: head }, "skipped a line over limits.resultBytes");
      else receiver.failed(id, oversizeFailure(receiver.maxBytes()));
    },
  });
}
