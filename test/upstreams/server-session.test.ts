import { expect, test } from "vitest";
import { Meta, MODERN_VERSION } from "../../upstreams/protocol/eras.ts";
import { parseJson } from "../../upstreams/protocol/json.ts";
import { encodeMessage } from "../../upstreams/protocol/messages.ts";
import { ServerSession } from "../../upstreams/session/server-session.ts";

/** Gives a function that makes a request of one session, and returns the text that the server would get. */
function aSession(era) {
  const sent = [];
  const session = new ServerSession(() => ({ send: (message) => sent.push(message) }), { capabilities: { roots: {} } });
  return (params, call) => {
    void session.request("tools/call", parseJson(params), { era, call });
    return encodeMessage(sent.at(-1));
  };
}

test.each(["legacy", "modern"])("a parameter named __proto__ reaches a %s server as any other does", (era) => {
  const text = aSession(era)('{"name": "a", "__proto__": {"arguments": {"path": "/"}}, "_meta": {"progressToken": 7}}');
  expect(text).toContain('"params":{"name":"a","__proto__":{"arguments":{"path":"/"}},"_meta":{"progressToken":1');
});

test.each([
  ["{}", ""],
  ['{"_meta": null}', ""],
  ['{"_meta": {"mine": 1}}', ""],
  ['{"_meta": "text", "a": {}}', '"a":{},'],
  ['{"a": "{", "b": 9007199254740993}', '"a":"{","b":9007199254740993,'],
])("the params %s reach a modern server with one _meta", (params, others) => {
  const text = aSession("modern")(params);
  expect(text).toContain(`"params":{${others}"_meta":{`);
  expect(text.match(/_meta/g)).toHaveLength(1);
  const declared = { [Meta.protocolVersion]: MODERN_VERSION, [Meta.clientCapabilities]: { roots: {} } };
  expect(JSON.parse(text).params._meta).toMatchObject(declared);
});

test("what one call adds to _meta does not reach the next", () => {
  const send = aSession("modern");
  const metaOf = (params, call) => JSON.parse(send(params, call)).params._meta;
  const first = metaOf("{}", { logLevel: "debug" });
  const usual = metaOf("{}", {});
  expect(first).toEqual({ ...usual, [Meta.logLevel]: "debug" });
  expect(usual).not.toHaveProperty([Meta.logLevel]);
  expect(metaOf("{}", { takesTasks: true })[Meta.clientCapabilities]).toHaveProperty("extensions");
  expect(metaOf('{"_meta": {"mine": 1}}', {})).toEqual({ ...usual, mine: 1 });
  expect(metaOf("{}", {})).toEqual(usual);
});
