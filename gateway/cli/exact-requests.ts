import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { createParser } from "eventsource-parser";
import { isObject, type JsonObject, parseJson, stringifyJson } from "../../upstreams/protocol/json.ts";

/**
 * The SDK's client takes every number for a double, which rounds an id past 2^53. So a request's params are written
 * into its body here, and its result is read again from the response.
 */
export class ExactRequests {
  #pending: { readonly method: string; readonly params: JsonObject; response?: Response } | undefined;

  constructor(
    private readonly client: Client,
    private readonly send: FetchLike,
  ) {}

  /** For the client's transport. */
  readonly fetch: FetchLike = async (url, init) => {
    const pending = this.#pending;
    const message = typeof init?.body === "string" ? JSON.parse(init.body) : {};
    if (!pending || message.method !== pending.method) return this.send(url, init);
    const params = { ...pending.params, ...message.params };
    const response = await this.send(url, { ...init, body: stringifyJson({ ...message, params }) });
    pending.response = response.clone();
    return response;
  };

  /** One at a time. */
  async request(method: string, params: JsonObject, options?: RequestOptions): Promise<JsonObject> {
    this.#pending = { method, params };
    await this.client.request({ method }, ResultSchema, options);
    const reply = (await messagesIn(this.#pending.response)).filter(isObject).find((message) => "result" in message);
    if (!isObject(reply?.result)) throw new Error(`The gateway's response to ${method} holds no result.`);
    return reply.result;
  }
}

async function messagesIn(response: Response | undefined): Promise<unknown[]> {
  const text = (await response?.text()) ?? "";
  if (response?.headers.get("content-type")?.includes("application/json")) return [parseJson(text)];
  const messages: unknown[] = [];
  createParser({ onEvent: ({ data }) => data && messages.push(parseJson(data)) }).feed(text);
  return messages;
}
