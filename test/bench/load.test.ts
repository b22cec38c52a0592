import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "./client.mjs";
import { Connection } from "./connection.mjs";
import { callJob } from "./load.mjs";

const echoOf = ({ id, params }) => ({ id, result: { content: [{ type: "text", text: params.arguments.text }] } });

/** Makes three checked calls, on one connection, to a server that answers with `respond`. */
async function callThrice(respond) {
  const server = createServer(async (request, response) => respond(echoOf(await json(request)), response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const connection = new Connection(port);
  onTestFinished(() => server.close().closeAllConnections());
  const job = callJob(new Client({ port, path: "/", prefix: "" }, "modern"), "echo");
  for (let call = 0; call < 3; call++) job.check(await connection.exchange(job.next()));
}

const inJson = (change) => (echo, response) => response.end(JSON.stringify(change(echo)));

test("the load generator reads a reply that is larger than its buffer", async () => {
  await expect(callThrice(inJson((echo) => ({ padding: "é".repeat(500_000), ...echo })))).resolves.toBeUndefined();
});

test("the load generator reads an event stream that arrives in pieces", async () => {
  async function inPieces(echo, response) {
    for (const piece of `: hello\n\nevent: message\ndata: ${JSON.stringify(echo)}\n\n`.match(/.{1,20}/gs)) {
      response.write(piece);
      await sleep(1);
    }
    response.end();
  }
  await expect(callThrice(inPieces)).resolves.toBeUndefined();
});

test.for([
  ["another call's id", (echo) => ({ ...echo, id: echo.id + 1 })],
  ["another call's text", ({ id }) => echoOf({ id, params: { arguments: { text: `call ${id - 1}` } } })],
  ["a tool's error", ({ id, result }) => ({ id, result: { ...result, isError: true } })],
  ["a JSON-RPC error", ({ id }) => ({ id, error: { code: -32603, message: "Broken" } })],
])("the load generator refuses a reply with %s", async ([, change]) => {
  await expect(callThrice(inJson(change))).rejects.toThrow("Wrong reply");
});
