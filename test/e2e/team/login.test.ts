import { request as httpRequest } from "node:http";
import { Client as ModernClient, StreamableHTTPClientTransport as ModernHttp } from "@modelcontextprotocol/client";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { decodeJwt } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import { cleanUp } from "../../support/cleanup.ts";
import { ERAS, toolNames } from "../../support/clients.ts";
import { startGateway, tokenEntry, writePolicy } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";
import { hasRedis } from "../../support/redis.ts";
import { post, wireClient } from "../../support/wire.ts";
import { listen, person, startLoginServer } from "./login-server.ts";
import { aRedis, call, startReplicas } from "./replicas.ts";

const METADATA = "/.well-known/oauth-protected-resource";
const ping = { jsonrpc: "2.0", id: 1, method: "ping" };

let issuer;
let loginServer;
let publicUrl;
let policy;
let gateway;

/** A reverse proxy that serves the gateway under /team/gateway, and nothing else. */
function underPrefix(request, response) {
  const path = /^\/team\/gateway(\/.*)/.exec(request.url)?.[1];
  if (!path) return response.writeHead(404).end();
  const onward = httpRequest(gateway.base + path, { method: request.method, headers: request.headers }, (answer) => {
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    answer.pipe(response);
  });
  request.pipe(onward.on("error", () => response.destroy()));
  response.on("close", () => onward.destroy());
}

beforeAll(async () => {
  loginServer = await startLoginServer({
    ada: { groups: ["dba"] },
    bob: { groups: ["dba"] },
    brief: { groups: ["dba"], seconds: 4 },
  });
  issuer = loginServer.issuer;
  publicUrl = `${(await listen(underPrefix)).origin}/team/gateway`;
  const { entry } = await plainServer({ tools: ["remember", "recall"] });
  policy = {
    server: { publicUrl: `${publicUrl}/` },
    mcpServers: { database: entry, billing: entry },
    customModes: ["database", "billing"].map((slug) => ({ slug, allowedMcpServers: [slug] })),
    auth: {
      tokens: [tokenEntry("ada")],
      oidc: {
        issuer,
        audience: publicUrl,
        scopes: ["mcp"],
        grants: [{ claim: "groups", value: "dba", modes: ["database"] }],
      },
    },
  };
  gateway = await startGateway(policy);
});

async function logIn(era, login, path = "/mcp/database") {
  const [Client, Transport] = era === "legacy" ? [LegacyClient, LegacyHttp] : [ModernClient, ModernHttp];
  const authProvider = person(login);
  const options = era === "modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
  const [stranger, client] = [0, 1].map(() => new Client({ name: "test-client", version: "1.0.0" }, options));
  const [first, second] = [0, 1].map(() => new Transport(new URL(publicUrl + path), { authProvider }));
  await expect(stranger.connect(first)).rejects.toThrow(/unauthorized/i);
  const { callback } = authProvider.saved;
  await first.finishAuth(era === "legacy" ? callback.get("code") : callback);
  cleanUp(() => client.close());
  await client.connect(second);
  return { client, transport: second, token: () => authProvider.saved.tokens.access_token };
}

const statusOf = async (url, token, headers) =>
  (await post(url, ping, { authorization: `Bearer ${token}`, ...headers })).status;

describe("with a real login server, and under a path prefix", () => {
  test.each(ERAS)("a %s SDK client logs in from a bare 401, and gets only its granted mode", async (era) => {
    const { client, token } = await logIn(era, "ada", "/mcp");
    expect(await toolNames(client)).toEqual(["database__remember", "database__recall"]);
    expect(await statusOf(`${publicUrl}/mcp/billing`, token())).toBe(403);
    expect((await fetch(`${publicUrl}/metrics`, { headers: { authorization: `Bearer ${token()}` } })).status).toBe(403);
    await expect(logIn(era, "ada", "/mcp/billing")).rejects.toThrow(/does not have the mode billing|403/);
  });

  test("a token that was issued for one mode's URL is good for no other", async () => {
    const { token } = await logIn("modern", "ada");
    expect(decodeJwt(token()).aud).toBe(`${publicUrl}/mcp/database`);
    expect(await statusOf(`${publicUrl}/mcp/billing`, token())).toBe(401);
  });

  test("the challenge and the metadata follow publicUrl, whatever the request says of its host", async () => {
    const refused = await post(gateway.url("database"), ping, { "x-forwarded-host": "elsewhere.example" });
    expect(refused.headers.get("www-authenticate")).toBe(
      `Bearer resource_metadata="${publicUrl}${METADATA}/mcp/database", scope="mcp"`,
    );
    for (const url of [
      `${publicUrl}${METADATA}/mcp/database`,
      `${gateway.base}${METADATA}/team/gateway/mcp/database`,
    ]) {
      expect(await (await fetch(url)).json()).toEqual({
        resource: `${publicUrl}/mcp/database`,
        authorization_servers: [issuer],
        scopes_supported: ["mcp"],
        bearer_methods_supported: ["header"],
      });
    }
    expect((await fetch(`${publicUrl}/.well-known/oauth-authorization-server`)).status).toBe(404);
  });

  test("a session goes on with a refreshed token, and is closed to another person and to a namesake", async () => {
    const { client, transport, token } = await logIn("legacy", "brief");
    await call(client, "database__remember", { value: "mine" });
    const [url, session, expiring] = [`${publicUrl}/mcp/database`, { "mcp-session-id": transport.sessionId }, token()];
    for (const other of [(await logIn("modern", "bob")).token(), "ada-token"]) {
      expect(await statusOf(url, other, session)).toBe(404);
    }
    const own = await wireClient("legacy", url, { token: (await logIn("modern", "ada")).token() });
    expect(await statusOf(url, "ada-token", { "mcp-session-id": own.headers["mcp-session-id"] })).toBe(404);

    const brief = await wireClient("modern", url, { token: (await logIn("modern", "brief")).token() });
    const stream = await brief.send("subscriptions/listen", { notifications: { toolsListChanged: true } });
    // A stream ends when its token does.
    expect(await stream.text()).toContain("acknowledged");
    await expect.poll(() => statusOf(url, expiring, session), { interval: 200 }).toBe(401);
    expect(await call(client, "database__recall")).toBe("mine");
    expect(token()).not.toBe(expiring);
    expect(gateway.logs().findLast(({ name }) => name === "remember").caller).toBe("oidc:brief");
    expect(gateway.output.stderr).not.toContain(expiring.split(".")[2]);
  });

  test.skipIf(!hasRedis)("a login is one caller on every replica", async () => {
    const replicas = await startReplicas({ ...policy, redis: { url: (await aRedis()).url } });
    const [first, second] = [(await logIn("modern", "ada")).token(), (await logIn("modern", "ada")).token()];
    const client = await wireClient("legacy", replicas[0].url("database"), { token: first });
    await client.call("database__remember", { value: "at home" });
    const elsewhere = { to: replicas[1].url("database"), headers: { authorization: `Bearer ${second}` } };
    expect((await client.call("database__recall", {}, elsewhere)).result.content[0].text).toBe("at home");
  });

  test("a verified token outlasts a reload while the login server is down, and is held to the new grants", async () => {
    const { token } = await logIn("modern", "ada");
    loginServer.stop();
    const client = await wireClient("legacy", gateway.url("database"), { token: token() });
    writePolicy(gateway.folder, { ...policy, auth: { oidc: { ...policy.auth.oidc, grants: [] } } });
    await expect.poll(async () => (await client.request("ping")).status).toBe(403);
    writePolicy(gateway.folder, policy);
    await expect.poll(async () => (await client.request("ping")).status).toBe(200);
  });
});
