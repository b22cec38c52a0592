import { createParser } from "eventsource-parser";
import type { UrlEndpoint } from "../endpoint.ts";
import { sessionLost, UpstreamFailure } from "../failure.ts";
import { encodeMessage, isRequest, type Message } from "../protocol/messages.ts";
import { HttpRequest, statusFailure } from "./http-request.ts";
import { sharedLineReader } from "./shared-lines.ts";
import type { Receiver, Transport } from "./transport.ts";

/** The HTTP+SSE transport of 2024-11-05: one stream brings every message, and names the URL to post to. */
export class SseTransport implements Transport {
  readonly #stream: HttpRequest;
  readonly #postUrl: Promise<URL | undefined>;

  constructor(
    private readonly endpoint: UrlEndpoint,
    private readonly receiver: Receiver,
  ) {
    const url = new URL(endpoint.url);
    let announce: (postUrl: URL | undefined) => void;
    this.#postUrl = new Promise((resolve) => {
      announce = resolve;
    });
    const parser = createParser({
      onEvent: ({ event = "message", data }) => {
        if (event === "message") receiver.received(data);
        if (event !== "endpoint") return;
        const postUrl = URL.parse(data, url.href);
        // Another origin must not get the server's credentials.
        if (postUrl?.origin === url.origin) announce(postUrl);
        else this.#stream.abort(new UpstreamFailure("unreachable", "named a message URL on another origin"));
      },
    });
    let eventChars = 0;
    const lines = sharedLineReader(receiver, (text) => {
      if (text.startsWith("data")) eventChars += text.length;
      else if (text.trim() === "") eventChars = 0;
      if (eventChars <= receiver.maxBytes()) parser.feed(`${text}\n`);
      // The parser keeps an event's lines until its end, and no call can be told from a part of them.
      else this.#stream.abort(new UpstreamFailure("broken", "sent an event over limits.resultBytes"));
    });
    this.#stream = new HttpRequest({
      url,
      method: "GET",
      headers: { ...endpoint.headers, accept: "text/event-stream" },
      maxBytes: receiver.maxBytes(),
      onStreamChunk: (chunk) => lines.push(chunk),
    });
    void this.#stream.outcome.then((outcome) => {
      announce(undefined);
      const ended =
        outcome.status === 200 ? new UpstreamFailure("broken", "closed its stream") : statusFailure(outcome);
      receiver.closed(outcome.failure ?? ended);
    });
  }

  async send(message: Message): Promise<void> {
    const body = encodeMessage(message);
    const url = await this.#postUrl;
    if (!url) return;
    const headers = { ...this.endpoint.headers, "content-type": "application/json" };
    const outcome = await new HttpRequest({ url, method: "POST", headers, body, maxBytes: this.receiver.maxBytes() })
      .outcome;
    if (!isRequest(message) || (!outcome.failure && outcome.status < 300)) return;
    // A stream can seem open long after its server has restarted.
    const refusal = outcome.status === 404 ? sessionLost() : statusFailure(outcome);
    this.receiver.failed(message.id, outcome.failure ?? refusal);
  }

  async close(): Promise<void> {
    this.#stream.abort();
  }
}
