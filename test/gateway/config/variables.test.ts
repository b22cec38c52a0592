import { homedir } from "node:os";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { anonymous } from "../../../policies/callers/caller.ts";
import { Secret } from "../../../policies/secret.ts";
import { endpointOf, errorsOf, load, oneServer } from "./folder.ts";

const withServer = (a, source?) => load({ mcpServers: { a } }, source);
const withVar = (value) => ({ ...anonymous, name: "ci", vars: new Map([["v", new Secret(value)]]) });
const withClaims = (claims) => ({ ...anonymous, identity: { kind: "oidc", claims } });

test.each([
  ["${A}-${env:A}", "a-a"],
  ["${NONE:-x:-y}", "x:-y"],
  ["${EMPTY:-x}|${EMPTY}|${NONE:-}", "x||"],
  ["${NONE:-${A}/b}", "a/b"],
  ["${file:key.txt}", "k${A}"],
  ["${file:none.txt:-x}", "x"],
  ["${userHome}", homedir()],
  ["${input:some-id}", "i"],
  ["$${A} $A ${A", "${A} $A ${A"],
  ["${NESTED}", "${A}${caller.name}$&"],
])("%s expands to %s", async (text, expected) => {
  const env = { A: "a", EMPTY: "", SOME_ID: "i", NESTED: "${A}${caller.name}$&" };
  const policy = await withServer({ command: "x", args: [text] }, { env, files: { "key.txt": "k${A}\r\n" } });
  expect(endpointOf(policy, "a").args).toEqual([expected]);
});

test("a brace that is never closed stays text, however much follows it", async () => {
  const text = `\${${"a".repeat(9_000_000)}`;
  const policy = await load(JSON.stringify({ mcpServers: { a: { command: "x", args: [text] } } }));
  expect(endpointOf(policy, "a").args[0]).toHaveLength(text.length);
});

test("a variable may stand for a number or a boolean", async () => {
  const policy = await load(
    { server: { port: "${PORT}" }, mcpServers: { a: { command: "x", disabled: "${OFF:-true}", timeout: "${T}" } } },
    { env: { PORT: "9000", T: "0" } },
  );
  expect(policy.server.port).toBe(9000);
  expect(policy.servers.get("a")).toMatchObject({ disabled: true, timeout: Infinity });
});

test("envFile supplies the variables that the environment lacks, and no server inherits them", async () => {
  const mcpServers = { a: { command: "x", args: ["${A}", "${B}"] } };
  const policy = await load(
    { envFile: ".env", mcpServers },
    { files: { ".env": "A=file\nB=file" }, env: { B: "env" } },
  );
  expect(endpointOf(policy, "a")).toEqual({ command: "x", args: ["file", "env"], env: {}, cwd: policy.folder });
});

test.each([
  [{ url: "${NONE}" }, "the variable NONE is not set"],
  [{ command: "x", timeout: "${NONE}" }, "the variable NONE is not set"],
  [{ command: "x", env: { A: "${input:a-b}" } }, "the variable A_B is not set"],
  [{ command: "x", args: ["${file:/run/secrets/none}"] }, "the file none does not exist"],
  [{ command: "x", envFile: "none.env" }, "the file none.env does not exist"],
])("%j takes only its own server out of service", async (a, unavailable) => {
  const policy = await load({ mcpServers: { a, ...oneServer.mcpServers } });
  expect(endpointOf(policy, "a")).toEqual({ unavailable });
  expect(endpointOf(policy, "files").command).toBe("node");
  expect(policy.warnings).toEqual([expect.stringContaining(`${unavailable}, so a is out of service`)]);
});

test("an empty variable cannot turn a root into the whole disk", async () => {
  const policy = { ...oneServer, customModes: [{ slug: "a", roots: ["${PROJECT}/"] }] };
  expect(await errorsOf(policy, { env: { PROJECT: "" } })).toEqual([expect.stringContaining("PROJECT is empty")]);
});

test.each([{ command: "x" }, { type: "zim", directories: ["."] }])(
  "%j gets a safe base and its declared variables, and none of the gateway's secrets",
  async (server) => {
    const env = { PATH: "/bin", HOME: "/h", AWS_SECRET_ACCESS_KEY: "s", MODEGATE_SECRET: "s", NODE_OPTIONS: "s" };
    const policy = await withServer({ ...server, env: { HOME: "/own", A: "a" } }, { env });
    expect(endpointOf(policy, "a").env).toEqual({ PATH: "/bin", HOME: "/own", A: "a" });
  },
);

test("a zim server is always shared", async () => {
  const policy = await withServer({ type: "zim", directories: ["."], isolation: "session", surface: "simple" });
  expect(policy.servers.get("a")).toMatchObject({ kind: "zim", isolation: "shared" });
  expect(endpointOf(policy, "a").args).toContain("simple");
});

test("a URL's user and password are sent as a header", async () => {
  expect(endpointOf(await withServer({ url: "https://u:p%40@a.example/mcp" }), "a")).toMatchObject({
    url: "https://a.example/mcp",
    headers: { authorization: `Basic ${btoa("u:p@")}` },
  });
});

test("the fingerprint changes with what a connection depends on, and with nothing else", async () => {
  const base = { url: "https://a.example", headers: { a: "${A}", b: "${caller.b}" } };
  const of = async (change, A = "a") =>
    (await withServer({ ...base, ...change }, { env: { A } })).servers.get("a").fingerprint;
  const same = await of({});
  expect(await of({ prefix: "p", disabledTools: ["t"] })).toBe(same);
  const headers = { ...base.headers, b: "${caller.c}" };
  const others = [
    await of({}, "rotated"),
    await of({ headers }),
    await of({ isolation: "shared" }),
    await of({ type: "sse" }),
  ];
  expect(new Set([same, ...others]).size).toBe(5);
});

describe("a caller's variable", () => {
  test("is filled in for each caller, and is missed by that caller alone", async () => {
    const policy = await withServer({ command: "x", args: ["${caller.name}", "${caller.v}", "${caller.w:-d}"] });
    expect(policy.servers.get("a").dependsOnCaller).toBe(true);
    expect(endpointOf(policy, "a", withVar("${caller.name}")).args).toEqual(["ci", "${caller.name}", "d"]);
    expect(endpointOf(policy, "a")).toEqual({ unavailable: "the variable caller.v is not set for this caller" });
  });

  test("reads a claim by its whole name, or else by its path", async () => {
    const policy = await withServer({ command: "x", args: ["${caller.claims.a.b}"] });
    const argsFor = (claims) => endpointOf(policy, "a", withClaims(claims)).args;
    expect([argsFor({ "a.b": 1 }), argsFor({ a: { b: "x" } }), argsFor({ a: { b: ["x"] } })]).toEqual([
      ["1"],
      ["x"],
      undefined,
    ]);
  });

  test("cannot break out of a header", async () => {
    const policy = await withServer({ url: "https://a.example", headers: { a: "${caller.v}" } });
    expect(endpointOf(policy, "a", withVar("x\r\nb: c"))).toEqual({
      unavailable: "the variable caller.v is not safe in a server's header",
    });
  });

  test("stays in its own part of a URL, or is refused", async () => {
    const mcpServers = {
      path: { url: "https://a.example/t/${caller.v}/mcp?q=${caller.v}" },
      host: { url: "https://${caller.v}.a.example/mcp" },
    };
    const policy = await load({ mcpServers });
    expect(endpointOf(policy, "path", withVar("a/b?")).url).toBe("https://a.example/t/a%2Fb%3F/mcp?q=a%2Fb%3F");
    expect(endpointOf(policy, "host", withVar("eu")).url).toBe("https://eu.a.example/mcp");
    const unit = fc.constantFrom(..."a./\\?#&@:% \né", "%2e", "\ud800");
    fc.assert(
      fc.property(fc.string({ unit, minLength: 1, maxLength: 4 }), (value) => {
        const [path, host] = ["path", "host"].map((name) => endpointOf(policy, name, withVar(value)).url);
        if (host) expect(new URL(host).href).toMatch(/^https:\/\/a+\.a\.example\/mcp$/);
        if (!path) return;
        const { pathname, searchParams } = new URL(path);
        expect(pathname.split("/").map(decodeURIComponent)).toEqual(["", "t", value, "mcp"]);
        expect([...searchParams]).toEqual([["q", value]]);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  test.each([
    [{ args: ["${caller.claims.v}"] }, "--allow-all"],
    [{ args: ["/data/${caller.claims.v}"] }, "../other"],
    [{ env: { STORE: "/data/${caller.claims.v}.json" } }, "other/notes"],
    [{ cwd: "/data/${caller.claims.v}" }, ".."],
  ])("from a login cannot become an option or another's path: %j with %s", async (keys, v) => {
    const policy = await withServer({ command: "x", ...keys });
    expect(endpointOf(policy, "a", withClaims({ v })).unavailable).toContain("not safe");
    expect(endpointOf(policy, "a", withClaims({ v: "a.b@example.com" })).command).toBe("x");
  });
});
