/** The start of an absolute path: POSIX, a drive or a share, plain or percent-encoded, or in a URL with no host. */
const START = String.raw`(?:/|[a-z]:[\\/]|\\\\|%2f|%5c%5c|[a-z](?::|%3a)(?:%5c|%2f)|file(?::|%3a)(?=/|%2f)|[a-z+]{1,32}:///)`;
/** A path does not begin in the middle of a word, which spares `tools/call`, `*\/read` and `./relative`. */
const AT_EDGE = String.raw`(?<![\p{L}\p{N}_.*~%/\\-])`;
const RUN = String.raw`[^\s"'\x60<>()[\]{},;|]`;
const WORD = String.raw`[\p{L}\p{N}_.-]{1,64}`;
/** A bare path goes on after a space only where the next word leads deeper, as in `C:\Program Files (x86)\a`. */
const AFTER_SPACE = String.raw`(?: \(?${WORD}\)?){1,3}(?:\\|/${WORD}/)`;
const ENCLOSURES = ['""', "''", "``", "<>", "()", "[]"].map(([open, close]) => {
  const [left, right] = [open, close].map((mark = "") => `\\x${mark.charCodeAt(0).toString(16)}`);
  return String.raw`(?<=${left})${START}[^\n${left}${right}]*(?=${right})`;
});

// Each alternative ends at the first character that it cannot take, or looks a bounded way ahead, so time is linear.
const PATHS_AND_URLS = new RegExp(
  [
    ...ENCLOSURES,
    `${AT_EDGE}${START}${RUN}*(?:${AFTER_SPACE}${RUN}*){0,16}`,
    String.raw`(?<url>${AT_EDGE}[a-z][a-z\d+.-]{0,31}://[^\s"<>]*)`,
  ].join("|"),
  "giu",
);
/** `/Users/Ada Lovelace/notes`: a capital marks the word after a space as part of a name. */
const NAME_WITH_SPACE = /(?<![\w.*~%/\\:-])(?:\/[^\s/"'<>]+){1,32}(?: \p{Lu}\p{Ll}+){1,3}(?=\/)/gu;
/** Up to the last `@` of the authority, or past a `/` that stands unescaped in a password. */
const CREDENTIALS = /^([^:]+:\/\/)(?:[^/?#]*@|[^/?#:@[]*:(?!\d+(?:[/?#]|$))[^@]*@)/;
/** The gateway's own routes, and a lone slash, name nothing on the host. */
const HARMLESS = /^\/+$|^\/(?:(?:mcp|sse)(?:\/[a-zA-Z\d-]*)?|healthz|readyz|metrics|console)[.:]?$/;
const PROCESS_ID = /\b((?:p?pid|pgid|process(?:[ _-]?(?:id|group))?)["']?[ :=#]{1,3}["']?-?|node:)\d+\b/gi;

/** Takes host paths, process ids and URL credentials out of what the gateway itself says to a client. */
export function redact(text: string): string {
  return text
    .replace(NAME_WITH_SPACE, (path) => (HARMLESS.test(path.split(" ", 1)[0] ?? "") ? path : path.replaceAll(" ", "_")))
    .replace(PATHS_AND_URLS, (found, url?: string) => (url ? url.replace(CREDENTIALS, "$1") : shorten(found)))
    .replace(PROCESS_ID, "$1[REDACTED]");
}

function shorten(path: string): string {
  if (HARMLESS.test(path)) return path;
  return `...${path.split(/[\\/]|%2f|%5c/i).findLast((segment) => segment !== "") ?? ""}`;
}
