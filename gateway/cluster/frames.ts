import type { Identity } from "../../policies/callers/caller.ts";
import type { HttpHeaders } from "../../upstreams/protocol/headers.ts";
import type { ResponseHeaders } from "../downstream/http-exchange.ts";

// What replicas say to each other. An exchange is one HTTP request and its response, numbered by the replica that has
// the client's socket.

export interface RequestFrame {
  readonly type: "request";
  readonly exchange: number;
  readonly method: string;
  /** Never the caller's token. */
  readonly headers: HttpHeaders;
  readonly body: string;
  readonly identity: Identity;
  readonly slug: string;
}

/** To the replica that serves the exchange. */
export type InboundFrame =
  | RequestFrame
  | { readonly type: "hang-up"; readonly exchange: number }
  | { readonly type: "ping"; readonly exchanges: readonly number[] };

/** To the replica that has the socket. */
export type OutboundFrame =
  | {
      readonly type: "respond";
      readonly exchange: number;
      readonly status: number;
      readonly body?: string;
      readonly headers?: ResponseHeaders;
    }
  | { readonly type: "open"; readonly exchange: number; readonly headers?: ResponseHeaders }
  | { readonly type: "write"; readonly exchange: number; readonly text: string }
  | { readonly type: "end"; readonly exchange: number }
  /** The request was not run, because the replica is draining. */
  | { readonly type: "declined"; readonly exchange: number }
  /** `unknown` are the ping's exchanges that the replica is not serving, so that a lost frame is noticed. */
  | { readonly type: "pong"; readonly unknown: readonly number[] };

/** To every replica, since one that is no longer a caller's home may still have its sessions and run their calls. */
export type Announcement =
  | { readonly type: "moved"; readonly callerId: string }
  | { readonly type: "ended"; readonly sessionId: string }
  | {
      readonly type: "cancelled";
      readonly sessionId: string;
      readonly callerId: string;
      readonly slug: string;
      /** The client's `notifications/cancelled`, as JSON. */
      readonly notification: string;
    };

export type Frame = InboundFrame | OutboundFrame | Announcement;
