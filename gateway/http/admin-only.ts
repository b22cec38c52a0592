import type { FastifyReply, FastifyRequest } from "fastify";
import { respondWithError } from "../downstream/http-exchange.ts";
import type { Gateway } from "../gateway.ts";
import { authenticate } from "./authenticate.ts";
import { responderFor } from "./socket-responder.ts";

/** An `onRequest` hook that lets only admins through. */
export function adminOnly(gateway: Gateway) {
  return (request: FastifyRequest, reply: FastifyReply, done: () => void): void => {
    const responder = responderFor(reply);
    authenticate(gateway, request.raw, responder, undefined, (caller) => {
      if (caller.admin) return done();
      const reason = "This route is for admins";
      gateway.audit.recordDenial({ caller: caller.name, reason });
      respondWithError(responder, 403, reason);
    });
  };
}
