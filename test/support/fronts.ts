import { EventEmitter, on } from "node:events";
import { request as httpRequest } from "node:http";
import { createInterface } from "node:readline";
import { text as readText } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { cleanUp } from "./cleanup.ts";
import { connect, ERAS } from "./clients.ts";
import { spawnCli } from "./gateway.ts";
import { modernMeta, post } from "./wire.ts";

// One test, run on each way into the gateway. The gateway must have `server.sse`, and stdio reads the same policy.

export const FRONTS = ERAS.flatMap((era) => ["http", "sse", "stdio"].map((front) => ({ era, front })));

const stdioArgs = ({ folder }, slug) => ["--config", `${folder}/modegate.yaml`, "--mode", slug];

/** A real SDK client. */
export function connectOn(gateway, { era, front }, slug, options) {
  const targets = { http: gateway.url(slug), sse: `${gateway.base}/sse/${slug}`, stdio: stdioArgs(gateway, slug) };
  return connect(era, targets[front], options);
}

/** Unlike `fetch`, it adds no header of its own and lets any be set. */
export function bareRequest(url, { method = "GET", headers = {}, body } = {}) {
  return new Promise((resolve, reject) => {
    httpRequest(url, { method, headers, agent: false }, async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, text: await readText(response) }),
    )
      .on("error", reject)
      .end(body);
  });
}

/** The old transport's stream: the URL that it announces, and then the text of each message. */
export async function openSse(url, headers = {}) {
  const stop = new AbortController();
  cleanUp(() => stop.abort());
  const response = await fetch(url, { headers, signal: stop.signal });
  const events = new EventEmitter();
  const arrivals = on(events, "data");
  const parser = createParser({ onEvent: ({ data }) => events.emit("data", data) });
  response.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => parser.feed(text) }))
    .catch(() => {});
  const next = async () => (await arrivals.next()).value[0];
  return { endpoint: await next(), next, close: () => stop.abort() };
}

const PIPES = {
  http(gateway, slug, headers) {
    return async (text, more) => {
      const response = await post(gateway.url(slug), text, { ...headers, ...more });
      const session = response.headers.get("mcp-session-id");
      if (session) headers["mcp-session-id"] = session;
      return { status: response.status, headers: response.headers, text: await response.text() };
    };
  },
  async sse(gateway, slug, headers) {
    const { endpoint, next } = await openSse(`${gateway.base}/sse/${slug}`, headers);
    return async (text, more) => {
      const response = await post(new URL(endpoint, gateway.base), text, { ...headers, ...more });
      return { status: response.status, text: (await response.text()) || (await next()) };
    };
  },
  stdio(gateway, slug) {
    const { child } = spawnCli(["stdio", ...stdioArgs(gateway, slug)]);
    const lines = on(createInterface({ input: child.stdout }), "line");
    return async (text) => {
      child.stdin.write(`${text}\n`);
      for (;;) {
        const [line] = (await lines.next()).value;
        if (!JSON.parse(line).method) return { text: line };
      }
    };
  },
};

/**
 * A client that sends text exactly as it is given, one message at a time. A reply has its `text`, its parsed `body`
 * and, where the front has them, its `status` and `headers`.
 */
export async function textClient(gateway, { era, front }, slug, { token } = {}) {
  const pipe = await PIPES[front](gateway, slug, token ? { authorization: `Bearer ${token}` } : {});
  const send = async (text, headers) => {
    const reply = await pipe(text, headers);
    return { ...reply, body: JSON.parse(reply.text) };
  };
  /** `members` is an object, or the text between the braces of `params`. */
  const request = (method, members = {}, { id = "1", headers } = {}) => {
    const own = typeof members === "string" ? members : JSON.stringify(members).slice(1, -1);
    const params = `{${[era === "modern" && `"_meta":${JSON.stringify(modernMeta())}`, own].filter(Boolean)}}`;
    const { name, uri } = JSON.parse(params);
    const mirrored = { "mcp-protocol-version": "2026-07-28", "mcp-method": method, "mcp-name": name ?? uri ?? "" };
    const text = `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}`;
    return send(text, { ...(era === "modern" && mirrored), ...headers });
  };
  // The one version that has batches.
  if (era === "legacy") await request("initialize", { protocolVersion: "2025-03-26", capabilities: {} });
  return { send, request, call: (name, args = {}) => request("tools/call", { name, arguments: args }) };
}

/** What a plain server was asked to do, leaving out greetings and lists. */
export function workHeardBy(server) {
  const messages = server.heard().map(({ message }) => message);
  return messages.filter(({ method }) => method && !/discover|initialize|list$|ping|listen|setLevel/.test(method));
}
