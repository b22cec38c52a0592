import { beforeAll, describe, expect, test } from "vitest";
import { connect, ERAS } from "../../support/clients.ts";
import { startGateway, tokenEntry } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";

const templatesOf = (...uris) => uris.map((uriTemplate) => ({ name: uriTemplate, uriTemplate }));
const both = {
  tools: ["reply", { name: "show", inputSchema: { type: "object" }, _meta: { ui: { resourceUri: "ui://app/main" } } }],
  resources: [{ name: "shared", uri: "doc://shared" }],
};

let gateway;

beforeAll(async () => {
  const first = await plainServer({
    ...both,
    name: "first",
    resourceTemplates: templatesOf("item://{id}", "tree:///{path}", "db://{a}.{b}.{c}.{d}.{e}/rows"),
  });
  const second = await plainServer({
    ...both,
    name: "second",
    era: "modern",
    resourceTemplates: templatesOf(
      "item://{key}",
      "item://{key}/{part}",
      "repo://{owner}/contents{/path*}",
      "find://all{?query,limit}",
    ),
  });
  gateway = await startGateway({
    limits: { listWaitSeconds: 50 },
    auth: { tokens: [tokenEntry("ann"), tokenEntry("bob")] },
    mcpServers: { first: first.entry, second: second.entry },
    customModes: [{ slug: "both" }, { slug: "first", allowedMcpServers: ["first"] }],
  });
});

describe.each(ERAS)("a %s client", (era) => {
  const open = (slug = "both", token = "ann-token") => connect(era, gateway.url(slug), { token });
  const read = async (client, uri) => (await client.readResource({ uri })).contents[0].text;

  test("reaches both servers that claim one URI, under the same scheme", async () => {
    const client = await open();
    const uris = (await client.listResources()).resources.map(({ uri }) => uri);
    expect(uris).toEqual(["doc://shared", "doc://shared#modegate-server=second"]);
    expect((await client.readResource({ uri: uris[1] })).contents).toEqual([
      { uri: uris[1], text: "second read doc://shared" },
    ]);
    expect(await read(client, uris[0])).toBe("first read doc://shared");
    const { uriTemplate } = (await client.listResourceTemplates()).resourceTemplates.find(
      ({ name }) => name === "item://{key}",
    );
    expect(await read(client, uriTemplate.replace("{key}", "7"))).toBe("second read item://7");
  });

  test.each([
    ["item://1,2", "first"],
    ["item://7/cover", "second"],
    ["tree:///a/b/c.txt", "first"],
    ["db://a.b.c.d.e/rows", "first"],
    ["repo://me/contents", "second"],
    ["repo://me/contents/src/main.ts", "second"],
    ["find://all", "second"],
    ["find://all?limit=1&query=a/b", "second"],
  ])("reads %s from the server whose template it fits", async (uri, server) => {
    expect(await read(await open(), uri)).toBe(`${server} read ${uri}`);
  });

  test("is refused a URI that fits no template, however many ways it almost does", async () => {
    const client = await open();
    for (const uri of ["repo://me/contentsx", "find://allx", `db://${".".repeat(4000)}/nope`]) {
      await expect(read(client, uri)).rejects.toThrow(/not found/);
    }
  });

  test("reads what each tool's _meta links from that tool's server", async () => {
    const client = await open();
    const links = (await client.listTools()).tools.flatMap(({ _meta }) => _meta?.ui.resourceUri ?? []);
    expect(await Promise.all(links.map((uri) => read(client, uri)))).toEqual([
      "first read ui://app/main",
      "second read ui://app/main",
    ]);
  });

  test("reads what a result links, which no other caller or mode can", async () => {
    const client = await open();
    const uri = `report://${era}/1`;
    await expect(read(client, uri)).rejects.toThrow(/not found/);
    const result = { content: [{ type: "resource_link", name: "report", uri }] };
    expect((await client.callTool({ name: "second__reply", arguments: { result } })).content).toEqual(result.content);
    expect(await read(client, uri)).toBe(`second read ${uri}`);
    await expect(read(await open("first"), uri)).rejects.toThrow(/not found/);
    await expect(read(await open("both", "bob-token"), uri)).rejects.toThrow(/not found/);
  });
});
