import type { Logger } from "pino";
import type { UpstreamFailure } from "../failure.ts";
import type { Message, RequestId } from "../protocol/messages.ts";

export interface Transport {
  /** Never throws. A promise, where there is one, resolves once the server has taken the message or failed to. */
  send(message: Message, headers?: Readonly<Record<string, string>>): Promise<void> | void;
  close(): Promise<void>;
  /** The end of what a process has written to stderr. */
  readonly stderrTail?: string;

  // The rest is for Streamable HTTP, where each request has a stream of its own.
  readonly hasSession?: boolean;
  answered?(id: RequestId): void;
  abandon?(id: RequestId): void;
  /** The legacy handshake has agreed on a version. */
  setVersion?(version: string): void;
  /** Opens the legacy stream for messages that belong to no request. */
  listen?(): Promise<void>;
}

/** The other end of a transport. */
export interface Receiver {
  readonly log: Logger;
  maxBytes(): number;
  /** `stream` is the request on whose own stream the text came. */
  received(text: string, stream?: RequestId): void;
  /** The request will get no reply. */
  failed(id: RequestId, failure: UpstreamFailure): void;
  /** Something went wrong outside any request, though requests in flight may still get their replies. */
  suspect(failure: UpstreamFailure): void;
  closed(failure: UpstreamFailure): void;
}
