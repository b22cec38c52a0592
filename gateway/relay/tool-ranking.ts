import MiniSearch from "minisearch";
import { isJsonObject } from "../../policies/json.ts";
import type { ToolDefinition } from "../../policies/mode.ts";

/** A search costs more with each word, and a need is told in far fewer. */
const MAX_QUERY_LENGTH = 1000;

/** Indexes a mode's tools, which carry their exposed names, and gives the search over them, best first. */
export function rankTools(tools: readonly ToolDefinition[]): (query: string, limit: number) => ToolDefinition[] {
  const index = new MiniSearch({
    fields: ["name", "title", "description", "parameters"],
    tokenize: (text) => text.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " ").split(/[^\p{L}\p{M}\p{N}]+/u),
  });
  index.addAll(tools.map((tool, id) => ({ id, ...searchableText(tool) })));
  return (query, limit) =>
    index
      .search(query.slice(0, MAX_QUERY_LENGTH))
      .slice(0, limit)
      .flatMap(({ id }) => tools[id] ?? []);
}

function searchableText({ name, title, description, annotations, inputSchema }: ToolDefinition) {
  const parameters = Object.entries(membersOf(membersOf(inputSchema).properties));
  return {
    name,
    title: joinText([title ?? membersOf(annotations).title]),
    description: joinText([description]),
    parameters: joinText(parameters.flatMap(([key, schema]) => [key, membersOf(schema).description])),
  };
}

const membersOf = (value: unknown) => (isJsonObject(value) ? value : {});
const joinText = (parts: readonly unknown[]) => parts.filter((part) => typeof part === "string").join(" ");
