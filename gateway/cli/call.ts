import { ErrorCode, McpError, type Progress } from "@modelcontextprotocol/sdk/types.js";
import { isObject, type JsonObject, MAX_DEPTH, stringifyJson } from "../../upstreams/protocol/json.ts";
import { didYouMean } from "../config/near-misses.ts";
import { parseArguments } from "../inspect/question.ts";
import { type ClientOptions, type RunningGateway, withGateway } from "./running-gateway.ts";
import { printable, printableText } from "./terminal.ts";
import { toolsOf } from "./tools.ts";

/** The longest that a timer can wait. The gateway has the server's own `timeout`. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

function textOf(block: JsonObject): string {
  const { type, text, uri, mimeType } = { ...block, ...(isObject(block.resource) ? block.resource : {}) };
  return typeof text === "string" ? text : `[${[type, mimeType, uri].filter(Boolean).join(" ")}]`;
}

function format({ content, structuredContent }: JsonObject): string {
  const texts = [content].flat().filter(isObject).map(textOf);
  if (texts.length === 0 && structuredContent !== undefined) texts.push(stringifyJson(structuredContent));
  return texts.map((text) => printableText(text.endsWith("\n") ? text : `${text}\n`)).join("");
}

/** This is also how the gateway says that a call waits for approval. */
function showProgress({ message }: Progress): void {
  if (message) console.error(printable(message));
}

async function withSuggestion(error: unknown, name: string, gateway: RunningGateway): Promise<never> {
  if (error instanceof McpError && error.code === ErrorCode.InvalidParams) {
    const names = (await toolsOf(gateway)).map((tool) => String(tool.name));
    const meant = names.find((listed) => listed.endsWith(`__${name}`));
    const hint = meant ? `; did you mean ${meant}?` : didYouMean(name, names);
    if (!names.includes(name)) error.message += hint || ". modegate tools lists those of the mode.";
  }
  throw error;
}

export function call(name: string, json: string | undefined, options: ClientOptions): Promise<void> {
  const params = { name, arguments: parseArguments(json, { limits: { jsonDepth: MAX_DEPTH } }) ?? {} };
  return withGateway(options, async (gateway) => {
    const result = await gateway.exact
      .request("tools/call", params, { timeout: NO_TIMEOUT_MS, onprogress: showProgress })
      .catch((error: unknown) => withSuggestion(error, name, gateway));
    return { ok: result.isError !== true, json: result, text: format(result) };
  });
}
