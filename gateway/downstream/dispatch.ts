import type { Caller } from "../../policies/callers/caller.ts";
import { Cancellation } from "../../upstreams/protocol/cancellation.ts";
import { Meta, MODERN_REQUEST_META } from "../../upstreams/protocol/eras.ts";
import type { HttpHeaders } from "../../upstreams/protocol/headers.ts";
import type { JsonObject } from "../../upstreams/protocol/json.ts";
import { isLogLevel } from "../../upstreams/protocol/log-levels.ts";
import type { Reservation } from "../../upstreams/protocol/memory-budget.ts";
import {
  ErrorCode,
  errorReply,
  isRequest,
  isResponse,
  type Message,
  metaOf,
  type Request,
  type RequestId,
  withoutMeta,
} from "../../upstreams/protocol/messages.ts";
import { describeClient } from "../bridge/client-info.ts";
import type { Outlet } from "../bridge/listener.ts";
import type { Answer, ClientRequest, Homes } from "../bridge/request.ts";
import type { Session } from "../bridge/session.ts";
import { routedCapabilities } from "../catalog/capabilities.ts";
import { viewKeyOf } from "../catalog/client.ts";
import { type Encoded, encodeAnswer, encodeBatch, lengthOf, noRoomForAnswer } from "./encoding.ts";
import type { FrontParts } from "./front.ts";
import { NOT_A_MESSAGE } from "./parsing.ts";

// Turns the messages of every front into the pipeline's one kind of request.

/** Where a message came from. */
export interface Sender {
  readonly caller: Caller;
  readonly slug: string;
  readonly headers: HttpHeaders;
  readonly address?: string;
  readonly outlet: Outlet;
  readonly hangUp: Cancellation;
  readonly homes?: Homes;
}

const CHANGE_THE_SESSION = new Set(["initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"]);

/** For a request that `malformedModern` has passed. Undefined for a subscription, which sends its own last messages. */
export function answerModern(
  { pipeline }: FrontParts,
  { id, method, params = {} }: Request,
  { caller, slug, headers, address, outlet, hangUp, homes }: Sender,
  cancellation: Cancellation,
  mirrorsParameters: boolean,
): Promise<Answer | undefined> {
  const meta = metaOf(params) ?? {};
  const logLevel = meta[Meta.logLevel];
  const capabilities = routedCapabilities(meta[Meta.clientCapabilities] as JsonObject);
  const answer = pipeline.handle({
    caller,
    slug,
    headers,
    era: "modern",
    capabilities,
    viewKey: viewKeyOf(slug, "modern", capabilities),
    session: undefined,
    id,
    method,
    params: withoutMeta(params, MODERN_REQUEST_META),
    logLevel: isLogLevel(logLevel) ? logLevel : undefined,
    client: describeClient(meta[Meta.clientInfo]),
    address,
    mirrorsParameters,
    homes,
    outlet,
    cancellation,
    hangUp,
  });
  return method === "subscriptions/listen"
    ? answer.then((begun) => endStream(id, begun, outlet, cancellation))
    : answer;
}

async function endStream(
  id: RequestId,
  answer: Answer,
  outlet: Outlet,
  cancellation: Cancellation,
): Promise<Answer | undefined> {
  if (!answer.streamEnd || !answer.result) return answer;
  await answer.streamEnd;
  if (cancellation.cancelled) return undefined;
  // 2026-07-28 asks for both: "Graceful Closure" the result, and "Cancellation" the notification. A client that hears
  // the notification first takes the end for a fault.
  const _meta = { [Meta.subscriptionId]: id };
  outlet.send({ id, result: answer.result });
  outlet.send({ method: "notifications/cancelled", params: { requestId: id, reason: "The gateway ended it", _meta } });
  return undefined;
}

/** Undefined if the client has cancelled the request. */
export async function answerLegacy(
  { pipeline, sessions }: FrontParts,
  request: Request,
  sender: Sender,
  session: Session,
): Promise<Answer | undefined> {
  const cancellation = new Cancellation();
  session.inFlight.add(request.id, cancellation);
  const answer = await pipeline.handle(legacyRequest(request, sender, session, cancellation));
  session.inFlight.delete(request.id, cancellation);
  sessions.touch(session);
  if (isUnwanted(cancellation)) return undefined;
  if (answer.result && CHANGE_THE_SESSION.has(request.method)) await sessions.save(session);
  return answer;
}

/** Stands in the pipeline for a legacy client's stream, which no request of its own opened. */
export function streamRequest(sender: Sender, session: Session | undefined): ClientRequest {
  return legacyRequest({ id: "stream", method: "ping" }, sender, session, new Cancellation());
}

function legacyRequest(
  { id, method, params = {} }: Request,
  { caller, slug, headers, address, outlet, hangUp, homes }: Sender,
  session: Session | undefined,
  cancellation: Cancellation,
): ClientRequest {
  return {
    caller,
    slug,
    headers,
    era: "legacy",
    capabilities: session?.capabilities ?? {},
    viewKey: undefined,
    session,
    id,
    method,
    params: withoutMeta(params, MODERN_REQUEST_META),
    logLevel: undefined,
    client: session?.client,
    address,
    mirrorsParameters: false,
    homes,
    outlet,
    cancellation,
    hangUp,
  };
}

/** A request that its client has cancelled gets no answer. */
export const isUnwanted = ({ cancelled, isInterrupted }: Cancellation) => cancelled && !isInterrupted;

/** Takes a legacy client's notification or response. Neither is ever forwarded as it is. */
export function acceptLegacy(message: Message, session: Session): void {
  if (isResponse(message)) session.answered(message);
  else if (message.method === "notifications/roots/list_changed") session.rootsChanged();
  else session.inFlight.cancelNamedIn(message);
}

/** Each entry takes the pipeline on its own. Undefined where none has an answer. */
export async function answerBatch(
  parts: FrontParts,
  batch: readonly (Message | undefined)[],
  sender: Sender,
  session: Session,
): Promise<{ readonly body: Encoded; readonly retryAfterMs: number | undefined } | undefined> {
  let retryAfterMs: number | undefined;
  // Every answer waits for the slowest.
  const rooms: Reservation[] = [];
  const answerEntry = async (message: Message | undefined): Promise<Encoded | undefined> => {
    if (!message) return encodeAnswer(undefined, NOT_A_MESSAGE);
    if (!isRequest(message)) return void acceptLegacy(message, session);
    const answer: Answer | undefined =
      message.method === "initialize"
        ? errorReply(ErrorCode.invalidRequest, "initialize cannot be part of a batch")
        : await answerLegacy(parts, message, sender, session);
    if (!answer) return undefined;
    if (answer.retryAfterMs !== undefined) retryAfterMs = Math.max(retryAfterMs ?? 0, answer.retryAfterMs);
    const encoded = encodeAnswer(message.id, answer);
    const room = parts.memory.reserve(sender.caller.id, lengthOf(encoded));
    if (room) rooms.push(room);
    return room || answer.error ? encoded : noRoomForAnswer(message.id, parts.memory);
  };
  const settled = await Promise.allSettled(batch.map(answerEntry));
  for (const room of rooms) room.release();
  const answers = settled.flatMap((entry) => {
    if (entry.status === "rejected") throw entry.reason;
    return entry.value === undefined ? [] : [entry.value];
  });
  return answers.length > 0 ? { body: encodeBatch(answers), retryAfterMs } : undefined;
}
