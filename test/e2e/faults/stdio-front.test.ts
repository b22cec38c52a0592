import { expect, test } from "vitest";
import { plainServers } from "../../support/conversation.ts";
import { spawnCli } from "../../support/gateway.ts";
import { modernMeta } from "../../support/wire.ts";

const capabilities = { elicitation: {} };
const _meta = modernMeta(capabilities);

async function stdioDropIn(env) {
  const { servers, mcpServers } = await plainServers({ plain: {} });
  const gateway = spawnCli(["stdio", "--", mcpServers.plain.command, ...mcpServers.plain.args], { env });
  const lineOf = (message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
  const send = (...messages) => gateway.child.stdin.write(messages.map(lineOf).join(""));
  return { ...gateway, send, server: servers.plain };
}

test("a client that stops reading is dropped, and its servers are stopped", async () => {
  const clock = new URL("../../fixtures/movable-clock.mjs", import.meta.url);
  const { child, send, server, logs, output } = await stdioDropIn({ NODE_OPTIONS: `--import=${clock}` });
  send({ id: 0, method: "tools/call", params: { name: "echo", _meta } });
  await expect.poll(() => output.stdout).toContain('"id":0');
  const [, port] = /The clock is on port (\d+)/.exec(output.stdout);
  child.stdout.pause();
  send({ id: 1, method: "tools/call", params: { name: "large", arguments: { bytes: 2_000_000 }, _meta } });
  const logsASecondLater = () => fetch(`http://127.0.0.1:${port}/1`).then(logs, logs);
  await expect
    .poll(logsASecondLater)
    .toContainEqual(expect.objectContaining({ reason: "The client has stopped reading" }));
  await expect.poll(() => child.exitCode).toBe(0);
  child.stdout.resume();
  expect(server.livePids()).toEqual([]);
});

test("a listen that is cancelled at once is never begun, and the end of the input ends open questions", async () => {
  const { child, send, output, exited, server } = await stdioDropIn();
  send({ id: 1, method: "tools/call", params: { name: "elicit", _meta } });
  await expect.poll(() => output.stdout).toContain("input_required");
  const notifications = { resourceSubscriptions: ["plain://note"] };
  send(
    { id: 2, method: "subscriptions/listen", params: { notifications, _meta } },
    { method: "notifications/cancelled", params: { requestId: 2 } },
    { id: 3, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities } },
    { id: 4, method: "tools/call", params: { name: "elicit" } },
  );
  await expect.poll(() => output.stdout).toMatch(/"id":"[^"]+","method":"elicitation\/create"/);
  expect(server.heard("resources/subscribe")).toEqual([]);
  child.stdin.end();
  expect(await exited).toBe(0);
  expect(output.stdout).toMatch(/"id":4,"result".*The client has closed its input/);
  expect(output.stdout).not.toMatch(/acknowledged|shutting down/);
});
