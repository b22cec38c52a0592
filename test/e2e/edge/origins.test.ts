import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../support/cleanup.ts";
import { bareRequest, openSse } from "../../support/fronts.ts";
import { runCli, startGateway, tokenEntry, writePolicy } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";
import { modernMeta, wireClient } from "../../support/wire.ts";

const LISTED = "https://app.example.com";
const PUBLIC_URL = "https://mcp.example.com/tools";
const namesIn = (header) => header.toLowerCase().split(/, */);

let server;

beforeAll(async () => {
  server = await plainServer({ transport: "http" });
});

describe("a gateway with auth, behind a proxy", () => {
  let gateway;
  const send = (headers, method = "GET", path = "/mcp/work") => bareRequest(gateway.base + path, { method, headers });

  beforeAll(async () => {
    gateway = await startGateway({
      server: { publicUrl: `${PUBLIC_URL}/`, allowedHosts: ["inner.example.com"], sse: true },
      auth: { tokens: [tokenEntry("ann")] },
      cors: { origins: [LISTED] },
      mcpServers: { s: server.entry },
      customModes: [{ slug: "work" }],
    });
  });

  test("a true preflight from a listed origin needs no token", async () => {
    const asked = "authorization,content-type,mcp-session-id,mcp-protocol-version,mcp-method,mcp-name,mcp-param-region";
    const preflight = { "access-control-request-method": "POST", "access-control-request-headers": `${asked},x-other` };
    const { status, headers, text } = await send({ origin: LISTED, ...preflight }, "OPTIONS");
    expect([status, text, headers["access-control-allow-origin"]]).toEqual([204, "", LISTED]);
    expect(namesIn(headers["access-control-allow-headers"])).toEqual(expect.arrayContaining(namesIn(asked)));
    expect(headers["access-control-allow-headers"]).not.toContain("x-other");
    expect(headers["access-control-allow-credentials"]).toBeUndefined();
  });

  test("every other OPTIONS needs a token", async () => {
    const preflight = { "access-control-request-method": "POST" };
    for (const headers of [{}, { origin: LISTED }, preflight, { origin: gateway.base, ...preflight }]) {
      for (const path of ["/mcp/work", "/healthz", "/nowhere"]) {
        expect((await send(headers, "OPTIONS", path)).status).toBe(401);
      }
    }
    expect((await send({ authorization: "Bearer ann-token" }, "OPTIONS")).status).toBe(204);
  });

  test("a listed origin can read errors and their headers", async () => {
    const withToken = { origin: LISTED, authorization: "Bearer ann-token" };
    const replies = [
      await send({ origin: LISTED }, "POST"),
      await send(withToken, "POST", "/mcp/absent"),
      await send(withToken, "POST"),
      await send(withToken, "GET", "/nowhere"),
    ];
    expect(replies.map(({ status }) => status)).toEqual([401, 404, 415, 404]);
    for (const { headers } of replies) {
      expect([headers["access-control-allow-origin"], headers.vary]).toEqual([LISTED, "Origin"]);
      expect(headers["access-control-expose-headers"]).toBe("Mcp-Session-Id, WWW-Authenticate, Retry-After");
    }
  });

  test.each([
    "http://app.example.com",
    "https://app.example.com:8443",
    "https://app.example.com.example.org",
    "http://mcp.example.com",
    "http://localhost:1",
    "null",
    "",
  ])("the origin %j is 403, even with a token", async (origin) => {
    for (const method of ["POST", "OPTIONS"]) {
      const sent = { origin, authorization: "Bearer ann-token", "access-control-request-method": "POST" };
      const { status, headers } = await send(sent, method);
      expect([status, headers["access-control-allow-origin"]]).toEqual([403, undefined]);
    }
  });

  test("its own origins and hosts pass, and no other host does", async () => {
    const statusWith = async (headers) => (await send(headers, "GET", "/healthz")).status;
    for (const origin of [gateway.base, "https://mcp.example.com"]) expect(await statusWith({ origin })).toBe(200);
    for (const host of ["localhost:1", "[::1]", "MCP.example.com", "inner.example.com:80"]) {
      expect(await statusWith({ host }), host).toBe(200);
    }
    for (const host of ["example.org", "127.0.0.1.example.org", "localhost.example.org", "example.org@localhost"]) {
      expect(await statusWith({ host }), host).toBe(403);
    }
  });

  test("every URL that it announces follows publicUrl", async () => {
    const headers = { authorization: "Bearer ann-token", "x-forwarded-for": "192.0.2.1" };
    const { endpoint } = await openSse(`${gateway.base}/sse/work`, headers);
    expect(endpoint.split("?")[0]).toBe(`${PUBLIC_URL}/sse/work`);
    expect(gateway.output.stdout.match(/https?:\S+/g)).toEqual([`${PUBLIC_URL}/mcp/work`, `${PUBLIC_URL}/console`]);
  });
});

describe("a gateway without auth", () => {
  let gateway;

  beforeAll(async () => {
    gateway = await startGateway({ limits: { listWaitSeconds: 50 }, mcpServers: { s: server.entry } });
  });

  test("serves this machine as an admin, and has no old SSE unless asked", async () => {
    expect((await bareRequest(`${gateway.base}/metrics`)).status).toBe(200);
    expect((await bareRequest(`${gateway.base}/sse`)).status).toBe(404);
  });

  test.each([
    { forwarded: "for=192.0.2.1" },
    { "x-forwarded-for": "127.0.0.1" },
    { host: "example.org" },
    { origin: "http://example.org" },
    { origin: "http://example.org", host: "example.org" },
  ])("refuses a request with %j", async (headers) => {
    for (const path of ["/mcp", "/metrics"]) {
      expect((await bareRequest(gateway.base + path, { headers })).status).toBe(403);
    }
  });

  test.each(["*/*", "application/json", undefined])("answers in JSON a client that accepts %s", async (accept) => {
    const { headers: session } = await wireClient("legacy", gateway.url());
    const modern = { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "s__sleep" };
    for (const [era, meta] of [[session], [modern, modernMeta()]]) {
      // The server sends progress, which a stream would have carried first.
      const params = { name: "s__sleep", arguments: { ms: 1 }, _meta: { ...meta, progressToken: 1 } };
      const { headers, text } = await bareRequest(gateway.url(), {
        method: "POST",
        headers: { ...era, "content-type": "application/json", ...(accept && { accept }) },
        // As `curl -d @file` sends a file that an editor has saved.
        body: `\ufeff${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\r\n`,
      });
      expect([headers["content-type"], JSON.parse(text).result.content[0].text]).toEqual(["application/json", "slept"]);
    }
  });

  test("refuses the content types that a page can post without a preflight", async () => {
    for (const type of ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"]) {
      const sent = { method: "POST", headers: { "content-type": type }, body: "{}" };
      expect((await bareRequest(gateway.url(), sent)).status).toBe(415);
    }
  });
});

// No interface has this address, so that a guard that failed would still open nothing.
const ELSEWHERE = "192.0.2.1";
const withToken = { MODEGATE_AUTH_TOKEN: "a-long-enough-token" };

test.each([
  { what: "a public host without auth", args: ["--host", ELSEWHERE], remedy: "MODEGATE_AUTH_TOKEN" },
  { what: "a public URL without auth", policy: { server: { publicUrl: PUBLIC_URL } }, remedy: "MODEGATE_AUTH_TOKEN" },
  { what: "an allowed host without auth", policy: { server: { allowedHosts: ["a.example"] } }, remedy: "token" },
  { what: "old SSE off loopback", args: ["--host", ELSEWHERE, "--sse"], env: withToken, remedy: "/mcp" },
  { what: "a CORS wildcard", policy: { cors: { origins: [" * "] } }, env: withToken, remedy: /origin/i },
  { what: "a CORS wildcard in the environment", env: { MODEGATE_CORS_ORIGINS: `${LISTED}, *` }, remedy: /origin/i },
])("the start is refused for $what", async ({ args = [], policy, env, remedy }) => {
  const cwd = scratchFolder();
  writePolicy(cwd, { mcpServers: { s: server.entry }, ...policy });
  const { code, stdout, stderr } = await runCli(["serve", "--port", "0", ...args], { cwd, env });
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toMatch(remedy);
});
