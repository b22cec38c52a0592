import type { Caller } from "../../policies/callers/caller.ts";
import type { HttpHeaders } from "../../upstreams/protocol/headers.ts";
import { type Outline, outlineOf, parseJson, TooDeepError, weightOf } from "../../upstreams/protocol/json.ts";
import { idNearEnds } from "../../upstreams/protocol/lines.ts";
import type { Reservation } from "../../upstreams/protocol/memory-budget.ts";
import {
  ErrorCode,
  errorReply,
  isRequest,
  type Message,
  type RequestId,
  toMessage,
} from "../../upstreams/protocol/messages.ts";
import type { Answer } from "../bridge/request.ts";
import type { Client } from "../catalog/client.ts";
import type { Limits } from "../config/policy.ts";
import { type Encoded, encodeAnswer } from "./encoding.ts";
import type { FrontParts } from "./front.ts";

const MAX_BATCH = 1000;
const REQUEST_BYTES = 6144;
const HEADER_BYTES = 160;

/** An undefined entry of a batch is no JSON-RPC message. */
export type Messages = { readonly message: Message } | { readonly batch: readonly (Message | undefined)[] };

export interface Refused {
  readonly status: 400 | 429;
  readonly refusal: Encoded;
}

/** Whoever serves the messages releases their room afterwards. */
export type Accepted = Messages & { readonly room: Reservation };
export type Parsed = Accepted | Refused;

type Source = Pick<Client, "caller" | "slug" | "headers">;
type ParserParts = Pick<FrontParts, "inForce" | "memory" | "audit">;

export const NOT_A_MESSAGE = errorReply(ErrorCode.invalidRequest, "This is not a JSON-RPC 2.0 message");

/** What a request takes beside its body: its socket, its headers, its objects and its place at the server. */
export function overheadOf(headers: HttpHeaders): number {
  let bytes = REQUEST_BYTES;
  for (const name in headers) bytes += HEADER_BYTES + 2 * name.length + (headers[name]?.length ?? 0);
  return bytes;
}

/** A client's text is parsed here and nowhere else. What a server gets is written anew from the result. */
export function parseClientText(text: string, { caller, slug, headers }: Source, parts: ParserParts): Parsed {
  const outline = outlineOf(text);
  const room = parts.memory.reserve(caller.id, overheadOf(headers) + weightOf(text, outline));
  if (!room) return { status: 429, refusal: encodeAnswer(idNearEnds(text), refuseForRoom(parts, caller, slug)) };
  const read = readMessages(text, outline, parts.inForce().policy.limits);
  if ("message" in read) return { message: read.message, room };
  if ("batch" in read) return { batch: read.batch, room };
  room.release();
  return { status: 400, refusal: encodeAnswer(idNearEnds(text), read) };
}

function readMessages(text: string, outline: Outline, { jsonDepth }: Limits): Messages | Answer {
  let value: unknown;
  try {
    value = parseJson(text, jsonDepth, outline);
  } catch (error) {
    if (!(error instanceof TooDeepError)) return errorReply(ErrorCode.parseError, "The request is not valid JSON");
    return errorReply(ErrorCode.invalidRequest, `The request is nested deeper than limits.jsonDepth (${jsonDepth})`);
  }
  if (Array.isArray(value)) {
    if (value.length > 0 && value.length <= MAX_BATCH) return { batch: value.map(toMessage) };
    return errorReply(ErrorCode.invalidRequest, `A batch must have 1 to ${MAX_BATCH} entries`);
  }
  const message = toMessage(value);
  return message ? { message } : NOT_A_MESSAGE;
}

export function requestIdOf(parsed: Messages | Refused | undefined): RequestId | undefined {
  return parsed && "message" in parsed && isRequest(parsed.message) ? parsed.message.id : undefined;
}

export function tooLarge({ requestBytes }: Limits): Answer {
  return errorReply(ErrorCode.invalidRequest, `The request is larger than limits.requestBytes (${requestBytes} bytes)`);
}

/** Audits the denial of a request that does not fit, and gives its answer. */
export function refuseForRoom({ memory, audit }: Omit<ParserParts, "inForce">, caller: Caller, slug: string): Answer {
  const reason = `The request ${memory.refusal}, and did not run.`;
  audit.recordDenial({ caller: caller.name, mode: slug, reason });
  return errorReply(ErrorCode.tooManyRequests, reason);
}
