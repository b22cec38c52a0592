import type { Readable, Writable } from "node:stream";
import { anonymous } from "../../policies/callers/caller.ts";
import { idNearEnds, LineReader, LineWriter } from "../../upstreams/protocol/lines.ts";
import type { Gateway } from "../gateway.ts";
import { Channel } from "./channel.ts";
import { WatchedOutput } from "./watched-output.ts";
import { encodeAnswer, parseClientText, textOf, tooLarge } from "./wire.ts";

const NO_HEADERS = {};

/** Serves one mode on a pair of streams. Resolves when the client has closed either, or has stopped reading. */
export function serveStdio(gateway: Gateway, slug: string, input: Readable, output: Writable): Promise<void> {
  const watched = new WatchedOutput(output);
  const writer = new LineWriter(watched);
  // The pipe stays open when a reload takes the mode away: each request then says so, and the mode may return.
  const channel = new Channel(gateway, slug, { write: (message) => writer.write(textOf(message)), end() {} });
  const limits = () => gateway.rules.policy.limits;
  const lines = new LineReader({
    maxBytes: () => limits().requestBytes,
    line(text) {
      if (text.trim() !== "") void channel.receive(parseClientText(text.trim(), limits()), anonymous, NO_HEADERS);
    },
    oversize: (head, tail) => writer.write(textOf(encodeAnswer(idNearEnds(head, tail), tooLarge(limits())))),
  });
  return new Promise((resolve) => {
    const finish = () => {
      gateway.parking.expectNobody();
      resolve();
    };
    const gone = ({ message }: Error) => {
      gateway.log.warn({ reason: message }, "the client is dropped");
      input.destroy();
      channel.close();
      finish();
    };
    watched.on("error", gone);
    input.on("error", gone).on("data", (chunk: Buffer) => lines.push(chunk));
    input.on("end", () => {
      lines.flush();
      channel.endQuestions("The client has closed its input");
      finish();
    });
  });
}
