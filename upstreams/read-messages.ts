import { parseJson } from "./protocol/json.ts";
import { isResponse, type Message, toMessage } from "./protocol/messages.ts";

function parse(text: string): Message[] {
  try {
    const value = parseJson(text);
    return (Array.isArray(value) ? value : [value]).map(toMessage).filter((message) => message !== undefined);
  } catch {
    return [];
  }
}

/** The messages in a piece of a server's output: none if it is noise. */
export function readMessages(text: string): Message[] {
  const messages = parse(text);
  if (messages.length > 0) return messages;
  // Some HTTP servers, the protocol's reference server among them, answer with one message on each line.
  const lines = text.trim().split("\n");
  if (lines.length > 1 && lines.every((line) => line.startsWith("{"))) return lines.flatMap(parse);
  // A banner that lacks its newline runs into the next reply. A request after noise is more likely a debug echo.
  const start = text.search(/\{\s*"(?:jsonrpc|id|result|error)"/);
  return start > 0 ? parse(text.slice(start)).filter(isResponse) : [];
}

export function looksLikeReply(text: string): boolean {
  const start = text.slice(0, 200);
  return /^\s*\{.*"(?:result|error)"\s*:/s.test(start) && !start.includes('"method"') && text.includes('"jsonrpc"');
}
