import { expect, onTestFinished, test, vi } from "vitest";
import { Cancellation } from "../../../upstreams/protocol/cancellation.ts";

test("a request that fails inside the gateway is answered, and its response is never written to again", async () => {
  vi.useFakeTimers({ toFake: ["setInterval"] });
  onTestFinished(() => vi.useRealTimers());
  // The timer for comment frames starts with the module.
  const { serveHere } = await import("../../../gateway/downstream/endpoint.ts");
  const session = { inFlight: new Map() };
  const gateway = { log: { error() {} }, sessions: { find: () => session }, rules: { viewFor: expect.unreachable } };
  const admitted = { method: "POST", headers: { accept: "text/event-stream", "mcp-session-id": "s" } };
  const responder = { hangUp: new Cancellation(), respond: vi.fn(), open: vi.fn(), write: vi.fn() };
  await serveHere(gateway, admitted, responder, { message: { id: 7, method: "ping" } });
  vi.advanceTimersByTime(30_000);
  const [[status, body]] = responder.respond.mock.calls;
  expect([status, JSON.parse(body)]).toMatchObject([500, { id: 7, error: { code: -32603 } }]);
  expect(responder.open).not.toHaveBeenCalled();
});
