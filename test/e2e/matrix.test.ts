import { beforeAll, describe, expect, test } from "vitest";
import { connect, ERAS, textOf, toolNames } from "../support/clients.ts";
import { FRONTS } from "../support/fronts.ts";
import { startGateway } from "../support/gateway.ts";
import { plainServer } from "../support/plain-server.ts";

const UPSTREAMS = ERAS.flatMap((era) =>
  ["stdio", "http", "sse"].map((transport) => ({ era, transport, name: `${era}-${transport}` })),
);

let gateway;
let hidden;

beforeAll(async () => {
  const servers = await Promise.all(
    UPSTREAMS.map(async (options) => [options.name, (await plainServer(options)).entry]),
  );
  hidden = await plainServer({ name: "hidden", instructions: "Hidden advice" });
  gateway = await startGateway({
    server: { sse: true },
    limits: { listWaitSeconds: 30 },
    mcpServers: { ...Object.fromEntries(servers), hidden: hidden.entry },
    customModes: [
      { slug: "work", allowedMcpServers: UPSTREAMS.map(({ name }) => name), deniedTools: ["*/crash"] },
      { slug: "other", allowedMcpServers: ["hidden"] },
    ],
  });
});

describe.each(FRONTS)("a $era client on $front", ({ era, front }) => {
  let client;

  beforeAll(async () => {
    const stdio = ["--config", `${gateway.folder}/modegate.yaml`, "--mode", "work"];
    client = await connect(era, { http: gateway.url("work"), sse: `${gateway.base}/sse/work`, stdio }[front], {
      elicit: ({ message }) => ({ action: "accept", content: { answer: `to ${message}` } }),
    });
  });

  describe.each(UPSTREAMS)("and a $era server on $transport", ({ name }) => {
    test("lists what the server offers", async () => {
      expect(await toolNames(client)).toContain(`${name}__echo`);
      expect((await client.listPrompts()).prompts).toContainEqual({
        name: `${name}__greet`,
        arguments: [{ name: "who" }],
      });
      expect((await client.listResources()).resources).toContainEqual({ name: "note", uri: `${name}://note` });
      expect((await client.listResourceTemplates()).resourceTemplates).toContainEqual({
        name: "item",
        uriTemplate: `${name}://items/{id}`,
      });
    });

    test("calls, reads, gets prompts and completes", async () => {
      const called = await client.callTool({ name: `${name}__echo`, arguments: { word: "héllo" } });
      expect(JSON.parse(textOf(called))).toEqual({ server: name, tool: "echo", args: { word: "héllo" } });
      for (const uri of [`${name}://note`, `${name}://items/7`]) {
        expect((await client.readResource({ uri })).contents).toEqual([{ uri, text: `${name} read ${uri}` }]);
      }
      const prompt = await client.getPrompt({ name: `${name}__greet`, arguments: { who: "you" } });
      expect(prompt.messages[0].content.text).toBe(`${name} greet you`);
      const ref = { type: "ref/prompt", name: `${name}__greet` };
      const { completion } = await client.complete({ ref, argument: { name: "who", value: "y" } });
      expect(completion.values).toEqual([`${name} greet y`]);
    });

    test("answers a question in mid-call", async () => {
      const called = await client.callTool({ name: `${name}__elicit`, arguments: { message: name } });
      expect(JSON.parse(textOf(called))).toEqual({ action: "accept", content: { answer: `to ${name}` } });
    });

    test("cannot see or call a denied tool", async () => {
      expect(await toolNames(client)).not.toContain(`${name}__crash`);
      await expect(client.callTool({ name: `${name}__crash` })).rejects.toMatchObject({ code: -32602 });
    });
  });

  test("gets nothing of a server outside its mode, which hears nothing of the attempts", async () => {
    const argument = { name: "who", value: "" };
    await expect(client.callTool({ name: "hidden__echo" })).rejects.toMatchObject({ code: -32602 });
    await expect(client.getPrompt({ name: "hidden__greet" })).rejects.toMatchObject({ code: -32602 });
    await expect(client.readResource({ uri: "hidden://note" })).rejects.toMatchObject({
      code: era === "legacy" ? -32002 : -32602,
    });
    await expect(
      client.complete({ ref: { type: "ref/prompt", name: "hidden__greet" }, argument }),
    ).rejects.toMatchObject({ code: -32602 });
    expect(client.getInstructions()).toBeUndefined();
    const heard = hidden.heard().map(({ message }) => message.method);
    expect(heard.filter((method) => !/discover|initialize|list$|ping/.test(method))).toEqual([]);
  });
});
