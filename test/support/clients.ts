import {
  Client as ModernClient,
  StreamableHTTPClientTransport as ModernHttp,
  SSEClientTransport as ModernSse,
} from "@modelcontextprotocol/client";
import { StdioClientTransport as ModernStdio } from "@modelcontextprotocol/client/stdio";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport as LegacySse } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport as LegacyStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { cleanUp } from "./cleanup.ts";
import { cli } from "./gateway.ts";

export const ERAS = ["legacy", "modern"];

const SDKS = {
  legacy: { Client: LegacyClient, http: LegacyHttp, sse: LegacySse, stdio: LegacyStdio },
  modern: { Client: ModernClient, http: ModernHttp, sse: ModernSse, stdio: ModernStdio },
};

const QUESTIONS = {
  elicit: {
    method: "elicitation/create",
    schema: ElicitRequestSchema,
    declares: { elicitation: { form: {}, url: {} } },
  },
  sample: { method: "sampling/createMessage", schema: CreateMessageRequestSchema, declares: { sampling: {} } },
  roots: { method: "roots/list", schema: ListRootsRequestSchema, declares: { roots: { listChanged: true } } },
};

/**
 * A real SDK client: v1 for the legacy era, and v2 pinned to 2026-07-28 for the modern one.
 * `target` is a URL, or the arguments of `modegate stdio`. The handlers `elicit`, `sample` and `roots` each declare
 * their capability. `client.notifications` collects what the client has no handler for.
 */
export async function connect(era, target, { token, headers, fetch, env, capabilities, ...handlers } = {}) {
  const sdk = SDKS[era];
  const answered = Object.entries(QUESTIONS).filter(([name]) => handlers[name]);
  const client = new sdk.Client(
    { name: "test-client", version: "1.0.0" },
    {
      capabilities: Object.assign({}, ...answered.map(([, { declares }]) => declares), capabilities),
      ...(era === "modern" && { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
    },
  );
  for (const [name, { method, schema }] of answered) {
    client.setRequestHandler(era === "legacy" ? schema : method, ({ params }) => handlers[name](params));
  }
  client.notifications = [];
  client.fallbackNotificationHandler = async (notification) => void client.notifications.push(notification);

  const requestInit = { headers: { ...headers, ...(token && { authorization: `Bearer ${token}` }) } };
  const transport = Array.isArray(target)
    ? new sdk.stdio({ command: process.execPath, args: [cli, "stdio", ...target], env, stderr: "ignore" })
    : new (/\/sse\b/.test(target) ? sdk.sse : sdk.http)(new URL(target), { requestInit, fetch });
  cleanUp(() => client.close());
  await client.connect(transport);
  return client;
}

export const textOf = (result) => result.content.map(({ text }) => text).join("");
export const toolNames = async (client) => (await client.listTools()).tools.map(({ name }) => name);
