import type { IncomingMessage } from "node:http";
import type { AuthFailure } from "../../policies/callers/authenticator.ts";
import type { Caller } from "../../policies/callers/caller.ts";
import { ErrorCode, errorReply } from "../../upstreams/protocol/messages.ts";
import { type Responder, respondWithError } from "../downstream/http-exchange.ts";
import { encodeAnswer } from "../downstream/wire.ts";
import type { Gateway } from "../gateway.ts";
import { metadataUrl } from "./resource-metadata.ts";

const REFUSALS = {
  missing: { status: 401, error: undefined, message: "A bearer token is needed" },
  invalid: { status: 401, error: "invalid_token", message: "The bearer token is not valid" },
  insufficient_scope: { status: 403, error: "insufficient_scope", message: "The bearer token lacks a required scope" },
} as const;

/** Calls `admit` with the caller, or refuses the request. It is synchronous unless a new JWT has to be verified. */
export function authenticate(
  gateway: Gateway,
  request: IncomingMessage,
  responder: Responder,
  slug: string | undefined,
  admit: (caller: Caller) => void,
): void {
  const { rules } = gateway;
  const { authorization, forwarded, "x-forwarded-for": forwardedFor } = request.headers;
  if (!rules.policy.auth && (forwarded !== undefined || forwardedFor !== undefined)) {
    const reason = "The request came through a proxy, and the gateway has no auth";
    gateway.audit.recordDenial({ reason });
    respondWithError(responder, 403, `${reason}. Set MODEGATE_AUTH_TOKEN or auth.tokens.`);
    return;
  }
  const settle = (outcome: Caller | AuthFailure) => {
    if (gateway.rules !== rules) authenticate(gateway, request, responder, slug, admit);
    else if ("failure" in outcome) refuse(gateway, request, responder, slug, outcome);
    else admit(outcome);
  };
  const outcome = rules.authenticator.authenticate(authorization, slug);
  if (outcome instanceof Promise) void outcome.then(settle);
  else settle(outcome);
}

function refuse(
  gateway: Gateway,
  request: IncomingMessage,
  responder: Responder,
  slug: string | undefined,
  { failure, reason }: AuthFailure,
): void {
  const { policy } = gateway.rules;
  // The slug is the client's own text until it is found in the policy.
  gateway.audit.recordDenial({ mode: slug !== undefined && policy.modes.has(slug) ? slug : undefined, reason });
  gateway.metrics?.authFailed();
  if (failure === "unavailable") {
    respondWithError(responder, 503, "The token cannot be verified just now");
    return;
  }
  const { status, error, message } = REFUSALS[failure];
  const oidc = policy.auth?.oidc;
  const parameters = {
    error,
    resource_metadata: oidc && metadataUrl(policy, request, slug),
    scope: oidc?.scopes.join(" "),
  };
  const challenge = Object.entries(parameters)
    .filter(([, value]) => value)
    .map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  const body = encodeAnswer(undefined, errorReply(ErrorCode.invalidRequest, message));
  responder.respond(status, body, { "www-authenticate": `Bearer${challenge.join(",")}` });
}
