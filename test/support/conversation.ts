import { expect } from "vitest";
import { cleanUp } from "./cleanup.ts";
import { textOf } from "./clients.ts";
import { tokenEntry } from "./gateway.ts";
import { plainServer } from "./plain-server.ts";
import { messagesOf, post } from "./wire.ts";

// For tests that follow a call or a stream while it is open. `client` is a wireClient.

const troublesome = new URL("../fixtures/scripts/troublesome.mjs", import.meta.url).href;
export const jsonOf = ({ result, error }) => (result ? JSON.parse(textOf(result)) : expect.unreachable(error.message));
export const callers = (...names) => ({ tokens: names.map((name) => tokenEntry(name, { admin: true })) });
export const as = (name, rest) => ({ token: `${name}-token`, ...rest });

/** Starts a plain server for each `name: options`. `settings` in the options go into its entry in `mcpServers`. */
export async function plainServers(byName) {
  const started = await Promise.all(
    Object.entries(byName).map(async ([name, { settings, ...options }]) => {
      const server = await plainServer({ name, script: troublesome, tools: [], ...options });
      return [name, { ...server, entry: { ...server.entry, ...settings } }];
    }),
  );
  const mcpServers = Object.fromEntries(started.map(([name, { entry }]) => [name, entry]));
  return { servers: Object.fromEntries(started), mcpServers };
}

/** Collects the messages of the response that `open(signal)` gives. `ended` tells whether it was cut. */
function follow(open) {
  const abort = new AbortController();
  const messages = [];
  const response = open(abort.signal);
  const read = async () => {
    for await (const message of messagesOf(await response)) messages.push(message);
  };
  const ended = read().then(
    () => "ended",
    () => "cut",
  );
  cleanUp(() => abort.abort());
  const of = (method) => messages.filter((message) => message.method === method);
  return {
    response,
    messages,
    ended,
    of,
    hangUp: () => abort.abort(),
    reply: () => ended.then(() => messages.find(({ method }) => !method)),
    async first(method) {
      await expect.poll(() => of(method)).not.toEqual([]);
      return of(method)[0];
    },
  };
}

export const beginCall = (client, name, args, { _meta, ...options } = {}) =>
  follow((signal) => client.send("tools/call", { name, arguments: args, _meta }, { ...options, signal }));

/** A legacy session's GET stream, or a modern `subscriptions/listen` with the filter. */
export async function listen(client, url, notifications = { toolsListChanged: true }) {
  if (client.greeting) {
    const stream = follow((signal) =>
      fetch(url, { headers: { ...client.headers, accept: "text/event-stream" }, signal }),
    );
    await stream.response;
    return stream;
  }
  const stream = follow((signal) => client.send("subscriptions/listen", { notifications }, { id: "listen", signal }));
  return { ...stream, agreed: (await stream.first("notifications/subscriptions/acknowledged")).params.notifications };
}

export const tell = (client, url, message) => post(url, { jsonrpc: "2.0", ...message }, client.headers);

/** Cancels in the way of the client's era. */
export function cancel(client, url, call, requestId) {
  return client.greeting
    ? tell(client, url, { method: "notifications/cancelled", params: { requestId } })
    : call.hangUp();
}

export const callsHeard = (server, tag) =>
  server.heard("tools/call").filter(({ message }) => message.params.arguments?.tag === tag);

/** Whether the server was told, in the way of its era and transport, to give up the call with this tag. */
export function wasCancelled(server, tag) {
  const [{ pid, message, headers }] = callsHeard(server, tag);
  const isSameConnection = (entry) =>
    entry.pid === pid && entry.headers?.["mcp-session-id"] === headers?.["mcp-session-id"];
  return server
    .journal()
    .some(
      (entry) =>
        entry.hungUp?.params.arguments?.tag === tag ||
        (entry.message?.params?.requestId === message.id && isSameConnection(entry)),
    );
}

/** One series of /metrics, read as the admin `caller`. */
export async function gauge({ base }, series, caller) {
  const headers = caller && { authorization: `Bearer ${caller}-token` };
  const lines = (await (await fetch(`${base}/metrics`, { headers })).text()).split("\n");
  return Number(lines.find((line) => line.startsWith(`modegate_${series} `)).split(" ")[1]);
}
