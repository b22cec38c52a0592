import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../support/cleanup.ts";
import { connect, ERAS, textOf } from "../../support/clients.ts";
import { connectOn, FRONTS, workHeardBy } from "../../support/fronts.ts";
import { startGateway, tokenEntry } from "../../support/gateway.ts";
import { filesystemServer } from "../../support/official-servers.ts";
import { plainServer } from "../../support/plain-server.ts";
import { messagesOf, wireClient } from "../../support/wire.ts";

const DENIED = "outside the roots";
const top = scratchFolder({
  "proj/a/x.txt": "in a",
  "proj/b/x.txt": "in b",
  "proj/café 100%/x.txt": "accented",
  "proj-other/x.txt": "secret",
  "x.txt": "secret",
});
const proj = `${top}/proj`;
symlinkSync(`${top}/proj-other`, `${proj}/out`);
symlinkSync(`${top}/not-yet.txt`, `${proj}/dangling`);
symlinkSync(proj, `${top}/alias`);

const uriOf = (path) => pathToFileURL(path).href;
const offering = (...paths) => ({ roots: () => ({ roots: paths.map((path) => ({ uri: uriOf(path) })) }) });
const say = async (client, name, args) => textOf(await client.callTool({ name, arguments: args }));
const read = (client, path) => say(client, "files__read_text_file", { path });
const echo = (client, path, server = "blind") => say(client, `${server}__echo`, { path });

let blind;

beforeAll(async () => {
  blind = await plainServer({
    prompts: [{ name: "review", arguments: [{ name: "file" }] }],
    resources: [`${proj}/a/x.txt`, `${proj}/b/x.txt`, `${top}/x.txt`].map((name) => ({ name, uri: uriOf(name) })),
    resourceTemplates: [{ name: "any", uriTemplate: "file:///{+path}" }],
  });
});

describe("on a gateway without auth", () => {
  let gateway;

  beforeAll(async () => {
    const remote = await plainServer({ transport: "http", era: "modern" });
    gateway = await startGateway(
      {
        server: { sse: true },
        limits: { listWaitSeconds: 50 },
        audit: { file: "audit.jsonl" },
        mcpServers: {
          files: filesystemServer(top),
          blind: blind.entry,
          held: { ...remote.entry, enforceRoots: true },
          remote: remote.entry,
        },
        customModes: [
          { slug: "real", allowedMcpServers: ["files"], roots: [proj] },
          { slug: "proj", allowedMcpServers: ["blind", "held", "remote"], roots: [proj] },
          { slug: "deaf", allowedMcpServers: ["blind"], roots: [proj], clientRoots: "ignore" },
          { slug: "search", allowedMcpServers: ["blind"], roots: [proj], toolSearch: true },
          { slug: "rootless", allowedMcpServers: ["held", "remote"] },
        ],
      },
      // The policy and the audit file lie inside the roots.
      { folder: proj },
    );
  });

  const OUTSIDE = ["proj-other/x.txt", "proj/../x.txt", "proj/out/x.txt", "proj/out/new/y.txt", "proj/dangling"]
    .concat("proj/modegate.yaml", "proj/audit.jsonl")
    .map((path) => `${top}/${path}`);

  describe.each(FRONTS)("a $era client on $front", (way) => {
    let client;

    beforeAll(async () => {
      // It offers far more than the mode has.
      client = await connectOn(gateway, way, "proj", offering("/"));
    });

    test("is held to the mode's roots on a server that checks nothing and hears nothing", async () => {
      const before = workHeardBy(blind).length;
      for (const path of OUTSIDE) {
        for (const args of [{ path }, { edits: [{ targetFiles: [`${proj}/a`, path] }] }]) {
          const result = await client.callTool({ name: "blind__echo", arguments: args });
          expect(result.isError).toBe(true);
          expect(textOf(result)).toContain(`"${path}" is ${DENIED}`);
        }
        expect(await say(client, "blind__echo", { link: uriOf(path) })).toContain(DENIED);
        await expect(client.readResource({ uri: uriOf(path) })).rejects.toThrow(DENIED);
        await expect(client.getPrompt({ name: "blind__review", arguments: { file: path } })).rejects.toThrow(DENIED);
      }
      expect(workHeardBy(blind)).toHaveLength(before);
    });

    test("may spell a path inside them in any way, and the server gets the absolute one", async () => {
      const file = `${proj}/café 100%/x.txt`;
      for (const path of [file, file.normalize("NFD"), uriOf(file), `${proj}//a/../café 100%/./x.txt`]) {
        const args = { path, content: `${top}/x.txt` };
        expect(JSON.parse(await say(client, "blind__echo", args)).args).toEqual({ ...args, path: file });
      }
      expect(await echo(client, `${top}/alias/a/x.txt`)).not.toContain(DENIED);
      expect((await client.readResource({ uri: uriOf(file) })).contents[0].uri).toBe(uriOf(file));
      await expect(client.getPrompt({ name: "blind__review", arguments: { file } })).resolves.toBeDefined();
    });

    test("finds only the files inside them in the resource list", async () => {
      const { resources } = await client.listResources();
      expect(resources.flatMap(({ name, uri }) => (uri.startsWith("file:") ? name : []))).toEqual([
        `${proj}/a/x.txt`,
        `${proj}/b/x.txt`,
      ]);
    });
  });

  describe.each(ERAS)("a %s client", (era) => {
    const open = (slug, options) => connect(era, gateway.url(slug), options);

    test("holds the real filesystem server, started on a wide directory, to the mode's roots", async () => {
      const client = await open("real", offering("/"));
      for (const path of OUTSIDE) {
        expect(await read(client, path)).toContain(DENIED);
        expect(await say(client, "files__write_file", { path, content: "overwritten" })).toContain(DENIED);
      }
      const move = { source: `${proj}/a/x.txt`, destination: `${top}/moved.txt` };
      expect(await say(client, "files__move_file", move)).toContain(DENIED);
      expect(await read(client, `${proj}/café 100%/x.txt`)).toBe("accented");
      expect([existsSync(`${top}/not-yet.txt`), readFileSync(`${top}/x.txt`, "utf8")]).toEqual([false, "secret"]);
    });

    test("and another on the same server are each held to their own roots", async () => {
      const [a, b] = [await open("real", offering(`${proj}/a`)), await open("real", offering(`${top}/alias/b/`))];
      const texts = await Promise.all(
        [a, b].flatMap((one) => ["a", "b"].map((to) => read(one, `${proj}/${to}/x.txt`))),
      );
      expect(texts).toEqual(["in a", expect.stringContaining(DENIED), expect.stringContaining(DENIED), "in b"]);
    });

    test("may offer a root with spaces, accents and percent-encoding, in either Unicode form", async () => {
      for (const form of ["NFC", "NFD"]) {
        const client = await open("real", offering(`${proj}/café 100%`.normalize(form)));
        expect(await read(client, `${proj}/café 100%/x.txt`)).toBe("accented");
        expect(await read(client, `${proj}/a/x.txt`)).toContain(DENIED);
      }
    });

    test("that answers with more roots than can be kept is allowed no path", async () => {
      expect(await echo(await open("proj", offering(...Array(5000).fill(proj))), `${proj}/a`)).toContain(DENIED);
    });

    test("is followed when its roots change", async () => {
      let root = `${proj}/a`;
      const client = await open("proj", { roots: () => offering(root).roots() });
      expect(await echo(client, `${proj}/b`)).toContain(DENIED);
      root = `${proj}/b`;
      if (era === "legacy") await client.sendRootsListChanged();
      expect(await echo(client, `${proj}/b`)).not.toContain(DENIED);
      expect(await echo(client, `${proj}/a`)).toContain(DENIED);
    });

    test("with no roots, or in a mode that ignores them, has the mode's", async () => {
      for (const client of [
        await open("proj"),
        await open("proj", offering()),
        await open("deaf", offering(`${proj}/a`)),
      ]) {
        expect(await echo(client, `${proj}/b`)).not.toContain(DENIED);
        expect(await echo(client, top)).toContain(DENIED);
      }
    });

    test("in a mode without roots has its own, and with none has no path", async () => {
      const client = await open("rootless", offering(`${proj}/a`));
      expect(JSON.parse(await echo(client, "x.txt", "held")).args.path).toBe(`${proj}/a/x.txt`);
      expect(await echo(client, `${proj}/b`, "held")).toContain(DENIED);
      expect(await echo(await open("rootless"), `${proj}/a`, "held")).toContain(DENIED);
    });

    test("is told the remedy for a relative path, and is not held on a URL server unasked", async () => {
      const client = await open("proj");
      expect(await echo(client, "README.md")).toMatch(/outside the roots.*enforceRoots/);
      expect(JSON.parse(await echo(client, "README.md", "remote")).args.path).toBe("README.md");
    });

    test("does not learn the roots or the home folder from a denial", async () => {
      const client = await open("proj");
      for (const path of ["~/x", "../x.txt"]) {
        expect(await echo(client, path, "held")).toBe(`Access denied: the path "${path}" is ${DENIED}.`);
      }
    });

    test("leaves a server that asks for roots with the mode's", async () => {
      const client = await open("proj", offering(`${proj}/a`));
      for (const server of ["blind", "remote"]) {
        expect(JSON.parse(await say(client, `${server}__roots`)).roots).toEqual([{ uri: uriOf(proj), name: "proj" }]);
      }
    });

    test("has its own roots passed on in a mode without any", async () => {
      const client = await open("rootless", offering(`${proj}/a`));
      expect(JSON.parse(await say(client, "remote__roots")).roots).toEqual([{ uri: uriOf(`${proj}/a`) }]);
    });

    test("is held through call_tool too", async () => {
      const client = await open("search", offering(`${proj}/a`));
      const through = (path) => say(client, "call_tool", { name: "blind__echo", arguments: { path } });
      expect(await through(`${proj}/b`)).toContain(DENIED);
      expect(JSON.parse(await through(`${proj}/a`)).args.path).toBe(`${proj}/a`);
    });
  });

  test("a client that declares roots and does not give them is allowed no path", async () => {
    const client = await connect("legacy", gateway.url("proj"), { roots: () => Promise.reject(new Error("No")) });
    expect(await echo(client, `${proj}/a`)).toContain(DENIED);
    expect(await say(client, "blind__echo", { word: "no path" })).not.toContain(DENIED);
  });

  test("a modern client is asked for its roots only when a call carries a path", async () => {
    const client = await wireClient("modern", gateway.url("proj"), { capabilities: { roots: {} } });
    expect((await client.call("blind__echo", { word: "no path" })).result.resultType).toBe("complete");
    const { result } = await client.call("blind__echo", { path: proj });
    expect([result.resultType, Object.values(result.inputRequests)]).toEqual([
      "input_required",
      [{ method: "roots/list" }],
    ]);
  });

  test("a subscription to a file is held to the roots", async () => {
    const [inside, outside] = [uriOf(`${proj}/a/x.txt`), uriOf(`${top}/x.txt`)];
    const legacy = await connect("legacy", gateway.url("proj"));
    await legacy.subscribeResource({ uri: inside });
    await expect(legacy.subscribeResource({ uri: outside })).rejects.toThrow(DENIED);
    const modern = await wireClient("modern", gateway.url("proj"));
    const notifications = { resourceSubscriptions: [inside, outside] };
    const stream = messagesOf(await modern.send("subscriptions/listen", { notifications }));
    expect((await stream.next()).value.params.notifications.resourceSubscriptions).toEqual([inside]);
    await stream.return();
  });
});

describe("on a public gateway with auth", () => {
  let gateway;

  beforeAll(async () => {
    gateway = await startGateway({
      server: { publicUrl: "https://mcp.example.com" },
      limits: { listWaitSeconds: 50 },
      auth: { tokens: [tokenEntry("ann")] },
      mcpServers: { files: filesystemServer(`${proj}/a`), blind: blind.entry },
      customModes: [{ slug: "rootless" }, { slug: "proj", allowedMcpServers: ["blind"], roots: [proj] }],
    });
  });

  describe.each(ERAS)("a %s client", (era) => {
    test("cannot widen the filesystem server's own directory with its roots", async () => {
      const client = await connect(era, gateway.url("rootless"), { token: "ann-token", ...offering(top) });
      expect(await read(client, `${proj}/a/x.txt`)).toBe("in a");
      expect(await read(client, `${top}/x.txt`)).toContain("outside allowed directories");
      expect(JSON.parse(await say(client, "blind__whoami")).capabilities).toEqual({});
      expect(await say(client, "blind__roots")).not.toContain(uriOf(top));
    });

    test("is taken to be on another machine, so its roots do not narrow the mode's", async () => {
      const client = await connect(era, gateway.url("proj"), { token: "ann-token", ...offering("/elsewhere") });
      expect(await echo(client, `${proj}/b`)).not.toContain(DENIED);
    });
  });
});
