import type { IncomingMessage } from "node:http";
import type { Caller } from "../../policies/callers/caller.ts";
import { type Admitted, type Responder, respondWithError } from "../downstream/http-exchange.ts";
import { encodeAnswer, tooLarge } from "../downstream/wire.ts";
import type { Gateway } from "../gateway.ts";
import { afterReading } from "./after-reading.ts";
import { authenticate } from "./authenticate.ts";
import { readBody } from "./read-body.ts";

const JSON_TYPE = /^application\/json\s*(?:;|$)/i;

/** Takes a request to an MCP route through authentication and its mode, and reads its body. */
export function admit(
  gateway: Gateway,
  request: IncomingMessage,
  responder: Responder,
  slug: string | undefined,
  serve: (admitted: Admitted) => void,
): void {
  const { method = "", headers } = request;
  const withMode = (next: (caller: Caller, slug: string) => void) =>
    authenticate(gateway, request, responder, slug, (caller) => {
      const mode = gateway.rules.modeFor(caller, slug);
      if (!("status" in mode)) return next(caller, mode.slug);
      gateway.audit.recordDenial({ caller: caller.name, mode: slug, reason: mode.message });
      respondWithError(responder, mode.status, mode.message);
    });

  withMode((caller, slug) => {
    const { rules } = gateway;
    if (method === "GET" || method === "DELETE") return serve({ method, headers, body: "", caller, slug });
    if (method !== "POST") {
      return responder.respond(method === "OPTIONS" ? 204 : 405, undefined, { allow: "GET, POST, DELETE" });
    }
    if (!JSON_TYPE.test(headers["content-type"] ?? "")) {
      return respondWithError(responder, 415, "Content-Type must be application/json");
    }
    const serveBody = (body: string | undefined) => {
      if (body === undefined) responder.respond(413, encodeAnswer(undefined, tooLarge(rules.policy.limits)));
      else if (gateway.rules === rules) serve({ method, headers, body, caller, slug });
      // A body can take long to arrive, and the policy that admitted it has gone.
      else withMode((caller, slug) => serve({ method, headers, body, caller, slug }));
    };
    readBody(request, rules.policy.limits.requestBytes, (body) => afterReading(() => serveBody(body)));
  });
}
