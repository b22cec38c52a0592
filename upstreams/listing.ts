import { hash } from "node:crypto";
import type { ClientRequest, ServerCapabilities } from "@modelcontextprotocol/sdk/types.js";
import type { Greeting } from "./handshake.ts";
import type { Link } from "./link.ts";
import { flawOf } from "./protocol/definitions.ts";
import { headerParameters } from "./protocol/headers.ts";
import { isObject, type JsonObject, stringifyJson } from "./protocol/json.ts";
import { ErrorCode } from "./protocol/messages.ts";

interface ListSpec {
  readonly method: ClientRequest["method"];
  /** The field that identifies an item. */
  readonly key: string;
  readonly capability: keyof ServerCapabilities;
}

export const LISTS = {
  tools: { method: "tools/list", key: "name", capability: "tools" },
  prompts: { method: "prompts/list", key: "name", capability: "prompts" },
  resources: { method: "resources/list", key: "uri", capability: "resources" },
  resourceTemplates: { method: "resources/templates/list", key: "uriTemplate", capability: "resources" },
} as const satisfies Record<string, ListSpec>;

export type ListKind = keyof typeof LISTS;
export type Capability = (typeof LISTS)[ListKind]["capability"];
export const LIST_KINDS = Object.keys(LISTS) as ListKind[];
export const CAPABILITIES: readonly Capability[] = ["tools", "prompts", "resources"];

export interface List {
  /** By name, URI or template, in the server's order. */
  readonly items: ReadonlyMap<string, JsonObject>;
  readonly digest: string;
  /** Items left out and pages not read, each as a phrase for the log and for `check`. */
  readonly problems: readonly string[];
  /** False if reading failed, so that trying again may give more. */
  readonly complete: boolean;
}

/** All that a server offers. It never changes: a change makes a new one. */
export interface Listing extends Readonly<Record<ListKind, List>> {
  readonly greeting: Greeting;
  readonly digest: string;
}

const MAX_PAGES = 1000;
const MAX_ITEMS = 100_000;
const PAGE_TIMEOUT_MS = 60_000;

export function digestOf(text: string | Buffer): string {
  return hash("sha256", text, "base64url");
}

export const emptyList: List = { items: new Map(), digest: digestOf("[]"), problems: [], complete: true };

export function listingOf(greeting: Greeting, lists: Readonly<Record<ListKind, List>>): Listing {
  const parts = LIST_KINDS.map((kind) => [lists[kind].digest, lists[kind].problems]);
  return { ...lists, greeting, digest: digestOf(stringifyJson([greeting, parts])) };
}

/** Reads every page. Where paging goes wrong, what was read is kept. */
export async function fetchList(link: Link, kind: ListKind): Promise<List> {
  const { method, key } = LISTS[kind];
  const items = new Map<string, JsonObject>();
  const problems: string[] = [];
  const cursors = new Set<string>();
  let complete = true;
  let cursor: string | undefined;
  try {
    for (;;) {
      const { result, error } = await link.request(method, { cursor }, { timeoutMs: PAGE_TIMEOUT_MS });
      if (error?.code === ErrorCode.methodNotFound) break;
      if (error) throw new Error(error.message);
      const page = result[kind] ?? [];
      if (!Array.isArray(page)) throw new Error(`${kind} is not a list`);
      for (const item of page) {
        const id = isObject(item) ? item[key] : undefined;
        const flaw = flawOf(kind, item) ?? (kind === "tools" ? headerFlawOf(item, link) : undefined);
        if (flaw) problems.push(`left out ${stringifyJson(id ?? item).slice(0, 100)} of ${method}: ${flaw}`);
        else if (typeof id === "string" && !items.has(id)) items.set(id, item);
      }
      cursor = typeof result.nextCursor === "string" && !cursors.has(result.nextCursor) ? result.nextCursor : undefined;
      if (cursor === undefined) break;
      if (cursors.add(cursor).size >= MAX_PAGES || items.size + problems.length >= MAX_ITEMS) {
        problems.push(`stopped reading ${method} at its bound of ${MAX_PAGES} pages or ${MAX_ITEMS} items`);
        break;
      }
    }
  } catch (error) {
    complete = false;
    problems.push(`could not read all of ${method}: ${error instanceof Error ? error.message : error}`);
  }
  return { items, problems, complete, digest: digestOf(stringifyJson([...items.values()])) };
}

/** Only a server on modern HTTP reads `Mcp-Param-*` headers, so only there must a tool mark them properly. */
function headerFlawOf({ inputSchema }: { inputSchema: JsonObject }, link: Link): string | undefined {
  try {
    if (link.era === "modern" && link.isOverStreamableHttp) headerParameters(inputSchema);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}
