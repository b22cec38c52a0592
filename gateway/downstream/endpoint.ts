import { isRequest, isResponse } from "../../upstreams/protocol/messages.ts";
import { replicaId } from "../cluster/replica-id.ts";
import type { Gateway } from "../gateway.ts";
import { Interruption } from "../relay/client-request.ts";
import { type Admitted, type Responder, respondWithError } from "./http-exchange.ts";
import { StreamableHttp } from "./streamable-http.ts";
import { type Parsed, parseClientText } from "./wire.ts";

/** Serves a request to the MCP endpoint here, or has the replica that must serve it do so. Never rejects. */
export async function serveEndpoint(gateway: Gateway, admitted: Admitted, responder: Responder): Promise<void> {
  const { cluster } = gateway;
  const parsed = parseBody(gateway, admitted);
  const message = parsed && "message" in parsed ? parsed.message : undefined;
  const id = message && isRequest(message) ? message.id : undefined;
  try {
    if (cluster && !(parsed && "refusal" in parsed)) {
      const passing = cluster.passOn(admitted, responder, id, holderOf(parsed));
      if (passing && (await passing)) return;
    }
    if (refusesNewWork(gateway, parsed)) return respondWithError(responder, 503, Interruption.shutdown, id);
    await new StreamableHttp(gateway, admitted, responder).serve(parsed);
  } catch (error) {
    gateway.log.error({ err: error }, "a request failed inside the gateway");
    respondWithError(responder, 500, "The gateway failed on this request. Its log has the cause.", id);
  }
}

export function parseBody({ rules }: Gateway, { method, body }: Admitted): Parsed | undefined {
  return method === "POST" ? parseClientText(body, rules.policy.limits) : undefined;
}

/** While draining, the gateway takes only what lets its calls in flight finish. */
export function refusesNewWork({ isDraining }: Gateway, parsed: Parsed | undefined): boolean {
  if (!isDraining) return false;
  const message = parsed && "message" in parsed ? parsed.message : undefined;
  return !message || (isRequest(message) && holderOf(parsed) !== replicaId);
}

/** The replica that asked the question that this answers. Its id leads the question's id and a parked call's ticket. */
function holderOf(parsed: Parsed | undefined): string | undefined {
  if (!parsed || !("message" in parsed)) return undefined;
  const { message } = parsed;
  const reference = isResponse(message) ? message.id : message.params?.requestState;
  return typeof reference === "string" ? /^([\da-f]{16})\./.exec(reference)?.[1] : undefined;
}
