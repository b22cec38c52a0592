import { beforeAll, describe, expect, test } from "vitest";
import { ERAS } from "../../support/clients.ts";
import { as, callers, callsHeard, gauge, jsonOf, plainServers, wasCancelled } from "../../support/conversation.ts";
import { startGatewayWithClock } from "../../support/movable-clock.ts";
import { wireClient } from "../../support/wire.ts";

const capabilities = { elicitation: {} };
const accepted = { action: "accept", content: { answer: "me" } };

let gateway;
let servers;

beforeAll(async () => {
  const started = await plainServers({ legacy: {}, modern: { era: "modern" } });
  servers = started.servers;
  gateway = await startGatewayWithClock({
    auth: callers("ann", "bob"),
    limits: { listWaitSeconds: 30 },
    mcpServers: started.mcpServers,
    customModes: [{ slug: "work" }, { slug: "other" }],
  });
});

const clientOf = (caller, slug = "work") => wireClient("modern", gateway.url(slug), as(caller, { capabilities }));

/** Makes a call that asks, and gives the parameters of the retry that answers it. */
async function firstRound(client, server, tag) {
  const params = { name: `${server}__elicit`, arguments: { tag } };
  const { requestState, inputRequests } = (await client.request("tools/call", params)).result;
  return { ...params, requestState, inputResponses: { [Object.keys(inputRequests)[0]]: accepted } };
}

describe.each(ERAS)("the ticket for a %s server's question", (server) => {
  test("is good only for its own caller, mode, tool and arguments", async () => {
    const ann = await clientOf("ann");
    const retry = await firstRound(ann, server, "bound");
    const misuses = [
      [await clientOf("bob"), retry],
      [await clientOf("ann", "other"), retry],
      [ann, { ...retry, name: `${server}__echo` }],
      [ann, { ...retry, arguments: { tag: "bound", more: true } }],
    ];
    for (const [client, params] of misuses) {
      expect((await client.request("tools/call", params)).error.code).toBe(-32602);
    }
    expect(callsHeard(servers[server], "bound")).toHaveLength(1);
    expect(jsonOf(await ann.request("tools/call", retry))).toEqual(accepted);
  });

  test("is refused after any change to its text", async () => {
    const ann = await clientOf("ann");
    const retry = await firstRound(ann, server, "tampered");
    const text = retry.requestState;
    const flipped = (at) => text.slice(0, at) + (text[at] === "0" ? "1" : "0") + text.slice(at + 1);
    const sealed = text.split(".").at(-1);
    const forgeries = [0, 16, 40, text.length - 1].map(flipped);
    forgeries.push(
      `${text}-TAMPERED`,
      `${text}.`,
      `${text}=`,
      `x.${sealed}`,
      `.${sealed}`,
      text.slice(17),
      text.slice(0, -1),
      "",
      7,
      {},
    );
    for (const requestState of forgeries) {
      expect((await ann.request("tools/call", { ...retry, requestState })).error?.code, String(requestState)).toBe(
        -32602,
      );
    }
    expect(jsonOf(await ann.request("tools/call", retry))).toEqual(accepted);
  });

  test("lasts ten minutes, however short the server's timeout", async () => {
    const ann = await clientOf("ann");
    const [inTime, late] = [await firstRound(ann, server, "in time"), await firstRound(ann, server, "late")];
    await gateway.skip(540);
    expect(jsonOf(await ann.request("tools/call", inTime))).toEqual(accepted);
    await gateway.skip(61);
    expect((await ann.request("tools/call", late)).error.message).toContain("expired");
    expect(await gauge(gateway, "parked_calls", "ann")).toBe(0);
    if (server === "legacy") await expect.poll(() => wasCancelled(servers.legacy, "late")).toBe(true);
  });
});

test("a modern server gets its own state back, which the client cannot read", async () => {
  const ann = await clientOf("ann");
  const retry = await firstRound(ann, "modern", "state");
  expect(Buffer.from(retry.requestState, "base64url").toString()).not.toContain("state");
  await ann.request("tools/call", retry);
  expect(callsHeard(servers.modern, "state").map(({ message }) => message.params.requestState)).toEqual([
    undefined,
    "[]",
  ]);
});

describe("a parked call", () => {
  test("is resumed by one of several retries, and never run again", async () => {
    const ann = await clientOf("ann");
    const retry = await firstRound(ann, "legacy", "once");
    const replies = await Promise.all([1, 2, 3].map(() => ann.request("tools/call", retry)));
    expect(replies.filter(({ result }) => result).map(jsonOf)).toEqual([accepted]);
    expect(replies.filter(({ error }) => /used before/.test(error?.message))).toHaveLength(2);
    expect(callsHeard(servers.legacy, "once")).toHaveLength(1);
  });

  test("asks again, under a new ticket, when the retry brings no answer", async () => {
    const ann = await clientOf("ann");
    const retry = await firstRound(ann, "legacy", "again");
    const { inputRequests, requestState } = (
      await ann.request("tools/call", { ...retry, inputResponses: { other: {} } })
    ).result;
    expect(Object.keys(inputRequests)).toEqual(Object.keys(retry.inputResponses));
    expect(jsonOf(await ann.request("tools/call", { ...retry, requestState }))).toEqual(accepted);
    expect(callsHeard(servers.legacy, "again")).toHaveLength(1);
  });

  test("whose server has died tells the retry that the outcome is unknown", async () => {
    const ann = await clientOf("ann");
    const retry = await firstRound(ann, "legacy", "orphan");
    await ann.call("legacy__crash");
    expect((await ann.request("tools/call", retry)).error.message).toContain("outcome is unknown");
    expect(callsHeard(servers.legacy, "orphan")).toHaveLength(1);
  });

  test("is one of 100 at most for a caller, whose next question is refused while other callers go on", async () => {
    const [ann, bob] = await Promise.all([clientOf("ann"), clientOf("bob")]);
    const retries = [];
    while (retries.length < 100) retries.push(await firstRound(ann, "legacy", "many"));
    expect(jsonOf(await ann.call("legacy__elicit")).error.message).toContain("100 for each caller");
    expect(jsonOf(await bob.request("tools/call", await firstRound(bob, "legacy", "free")))).toEqual(accepted);
    expect(jsonOf(await ann.request("tools/call", retries[0]))).toEqual(accepted);
    expect((await ann.call("legacy__elicit")).result.resultType).toBe("input_required");
  });
});
