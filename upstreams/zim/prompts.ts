import { completable, type GetPromptResult, type McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Library } from "./archive/library.ts";
import { completeName } from "./resources.ts";

const maxArgumentCharacters = 200;

export function registerPrompts(server: McpServer, library: Library): void {
  const archive = () => completable(z.string().describe("An archive's name."), (start) => completeName(library, start));

  server.registerPrompt(
    "research",
    {
      description: "Research a topic in all archives.",
      argsSchema: z.object({ topic: z.string().describe("What to research.") }),
    },
    (args) =>
      prompt(args, ({ topic }) => [
        `Research ${topic} in the offline archives.`,
        `1. Call zim_search with query ${topic} and cross_file true.`,
        "2. For each of the three best hits, call zim_get with view summary.",
        "3. Tell me what you found, with its sources, and ask which thread to follow.",
      ]),
  );

  server.registerPrompt(
    "summarize",
    {
      description: "Summarize one article.",
      argsSchema: z.object({ zim_file_path: archive(), entry_path: z.string().describe("The article's path.") }),
    },
    (args) =>
      prompt(args, ({ zim_file_path, entry_path }) => [
        `Summarize the article ${entry_path} in the archive ${zim_file_path}.`,
        "1. Call zim_get with view toc, and again with view summary.",
        "2. Call zim_links with direction outbound.",
        "3. Answer with a short summary, the main sections, and 5 to 10 links worth following.",
      ]),
  );

  server.registerPrompt(
    "explore",
    { description: "Get to know one archive.", argsSchema: z.object({ zim_file_path: archive() }) },
    (args) =>
      prompt(args, ({ zim_file_path }) => [
        `Explore the archive ${zim_file_path}.`,
        "1. Call zim_metadata.",
        "2. Call zim_get with main_page true.",
        "3. Call zim_browse with mode walk, limit 5 and namespace C, or A if the archive has no C.",
        "4. Brief me on what the archive covers, how large it is and where to start reading.",
      ]),
  );
}

/** Each argument stands between backticks, on one line, so that it cannot pass for a step. */
function prompt<Name extends string>(
  args: Record<Name, string>,
  steps: (quoted: Record<Name, string>) => string[],
): GetPromptResult {
  const cleaned = Object.entries<string>(args).map(([name, value]) => [name, clean(value)]);
  const empty = cleaned.filter(([, value]) => !value).map(([name]) => name);
  const quoted = Object.fromEntries(cleaned.map(([name, value]) => [name, `\`${value}\``]));
  const text =
    empty.length > 0 ? `Please ask me for the missing ${empty.join(" and ")}, then go on.` : steps(quoted).join("\n");
  return { messages: [{ role: "user", content: { type: "text", text } }] };
}

function clean(value: string): string {
  const text = value
    .replace(/[\p{Cc}\u2028\u2029]/gu, " ")
    .replaceAll("`", "")
    .trim();
  const characters = [...text.slice(0, 2 * maxArgumentCharacters + 2)];
  return characters.length > maxArgumentCharacters ? `${characters.slice(0, maxArgumentCharacters).join("")}...` : text;
}
