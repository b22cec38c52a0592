import { randomBytes } from "node:crypto";

export type JsonObject = Record<string, unknown>;

// Node 20 has neither JSON.rawJSON nor source text in revivers. So a number that a double would change passes through
// the native parser and writer as a string that starts with this mark, which no peer can guess or ever sees.
const MARK = randomBytes(16).toString("hex");
const MARKED_NUMBER = new RegExp(`"${MARK}([^"]+)"`, "g");
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

let writing: "no" | "plain" | "marked" = "no";

/** A number that would not come back from a double as it was written, such as 9007199254740993 or 1.0. */
export class ExactNumber {
  constructor(readonly digits: string) {}

  toString(): string {
    return this.digits;
  }

  toJSON(): string | number {
    if (writing === "no") return Number(this.digits);
    writing = "marked";
    return MARK + this.digits;
  }
}

export class TooDeepError extends Error {}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** JSON.parse with every number's digits kept. Of two equal keys the last wins. */
export function parseJson(text: string, maxDepth = Number.POSITIVE_INFINITY): unknown {
  const marked = markInexactNumbers(text, maxDepth);
  return marked === undefined ? JSON.parse(text) : JSON.parse(marked, reviveNumber);
}

export function stringifyJson(value: unknown, replacer?: (key: string, value: unknown) => unknown): string {
  writing = "plain";
  try {
    const text = JSON.stringify(value, replacer);
    return writing === "plain" ? text : text.replace(MARKED_NUMBER, "$1");
  } finally {
    writing = "no";
  }
}

/** The same text for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  return stringifyJson(value, (_key, member) =>
    isObject(member) ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1))) : member,
  );
}

function reviveNumber(key: string, value: unknown): unknown {
  if (key.startsWith(MARK)) throw new SyntaxError("A number cannot be a key");
  return typeof value === "string" && value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const MINUS = 0x2d;
const DIGITS_THAT_ALWAYS_FIT = 15;

const isDigit = (code: number) => code >= 0x30 && code <= 0x39;
const isOpener = (code: number) => code === 0x7b || code === 0x5b;
const isCloser = (code: number) => code === 0x7d || code === 0x5d;
const isNumberSign = (code: number) =>
  code === 0x2e || code === 0x65 || code === 0x45 || code === 0x2b || code === MINUS;

/** One pass that also checks the depth. Undefined when no number needs a mark. */
function markInexactNumbers(text: string, maxDepth: number): string | undefined {
  let marked = "";
  let copiedUpTo = 0;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (isCloser(code)) depth--;
    else if (isOpener(code)) {
      if (++depth > maxDepth) throw new TooDeepError();
    } else if (isDigit(code) || code === MINUS) {
      const start = at;
      let onlyDigits = code !== MINUS;
      for (let next = text.charCodeAt(at + 1); isDigit(next) || isNumberSign(next); next = text.charCodeAt(++at + 1)) {
        onlyDigits &&= isDigit(next);
      }
      if (onlyDigits && at - start < DIGITS_THAT_ALWAYS_FIT) continue;
      const digits = text.slice(start, at + 1);
      if (String(Number(digits)) === digits || !JSON_NUMBER.test(digits)) continue;
      marked += `${text.slice(copiedUpTo, start)}"${MARK}${digits}"`;
      copiedUpTo = at + 1;
    }
  }
  return copiedUpTo === 0 ? undefined : marked + text.slice(copiedUpTo);
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
