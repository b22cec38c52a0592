import { randomBytes } from "node:crypto";

export type JsonObject = Record<string, unknown>;

// Node 20 has neither JSON.rawJSON nor source text in revivers, so a number that a double would change passes through
// the native parser and writer in disguise. It is read as a multiple of STAND_IN, which gives its place in a table; a
// real number that large goes into the table too. It is written as a string that starts with a mark that no peer sees.
const STAND_IN = 1e99;
const MARK = randomBytes(12).toString("base64url");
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

/** The most that is read from any peer. Writing JSON is recursive, and overflows the stack a few times deeper. */
export const MAX_DEPTH = 1000;

export class TooDeepError extends Error {}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** JSON.parse with every number's digits kept. Of two equal keys the last wins. */
export function parseJson(text: string, maxDepth = Number.POSITIVE_INFINITY, outline = outlineOf(text)): unknown {
  if (outline.depth > maxDepth) throw new TooDeepError();
  const table = outline.mayHaveExactNumbers && withStandIns(text);
  return table ? restore(JSON.parse(table.text), table.numbers) : JSON.parse(text);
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

/** Puts the exact numbers back, in place. A reviver would take several times as long. */
function restore(value: unknown, numbers: readonly ExactNumber[]): unknown {
  if (typeof value === "number") return value < STAND_IN ? value : numbers[Math.round(value / STAND_IN) - 1];
  if (Array.isArray(value)) for (let at = 0; at < value.length; at++) value[at] = restore(value[at], numbers);
  else if (isObject(value)) for (const key in value) value[key] = restore(value[key], numbers);
  return value;
}

export const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const MINUS = 0x2d;
const COLON = 0x3a;
export const COMMA = 0x2c;
const DIGITS_THAT_ALWAYS_FIT = 15;

const isDigit = (code: number) => code >= 0x30 && code <= 0x39;
export const isOpener = (code: number) => code === 0x7b || code === 0x5b;
export const isCloser = (code: number) => code === 0x7d || code === 0x5d;
const isNumberSign = (code: number) =>
  code === 0x2e || code === 0x65 || code === 0x45 || code === 0x2b || code === MINUS;

/** Undefined when no number needs a stand-in. */
function withStandIns(text: string): { text: string; numbers: ExactNumber[] } | undefined {
  let standIns: Map<string, string> | undefined;
  const pieces: string[] = [];
  let copiedUpTo = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (isDigit(code) || code === MINUS) {
      const start = at;
      let onlyDigits = code !== MINUS;
      for (let next = text.charCodeAt(at + 1); isDigit(next) || isNumberSign(next); next = text.charCodeAt(++at + 1)) {
        onlyDigits &&= isDigit(next);
      }
      if (onlyDigits && at - start < DIGITS_THAT_ALWAYS_FIT) continue;
      const digits = text.slice(start, at + 1);
      let standIn = standIns?.get(digits);
      if (standIn === undefined) {
        const number = Number(digits);
        if ((number < STAND_IN && String(number) === digits) || !JSON_NUMBER.test(digits)) continue;
        standIns ??= new Map();
        standIn = `${standIns.size + 1}e99`;
        standIns.set(digits, standIn);
      }
      pieces.push(text.slice(copiedUpTo, start), standIn);
      copiedUpTo = at + 1;
    }
  }
  if (!standIns) return undefined;
  // A slice would keep the whole text alive for as long as its number.
  const numbers = structuredClone([...standIns.keys()]).map((digits) => new ExactNumber(digits));
  return { text: pieces.join("") + text.slice(copiedUpTo), numbers };
}

// What V8 needs for each kind of value beyond its text, at the worst: an object of a shape that no other has, or a
// number that must keep its digits.
const HEAP_BYTES = { container: 64, member: 64, element: 16, string: 24, exactNumber: 112 };

/** What one pass over a text tells before it is parsed. */
export interface Outline {
  /** Of its most deeply nested value. */
  readonly depth: number;
  /** The heap that its values take beyond their text. */
  readonly overhead: number;
  readonly mayHaveExactNumbers: boolean;
}

export function outlineOf(text: string): Outline {
  let open = 0;
  let depth = 0;
  let overhead = 0;
  let mayHaveExactNumbers = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      at = closingQuote(text, at);
      overhead += HEAP_BYTES.string;
    } else if (isOpener(code)) {
      depth = Math.max(depth, ++open);
      overhead += HEAP_BYTES.container;
    } else if (isCloser(code)) open--;
    else if (code === COLON) overhead += HEAP_BYTES.member;
    else if (code === COMMA) overhead += HEAP_BYTES.element;
    else if (isDigit(code) || code === MINUS) {
      const start = at;
      while (isDigit(text.charCodeAt(at + 1))) at++;
      const isShortInteger = at - start < DIGITS_THAT_ALWAYS_FIT && !isNumberSign(text.charCodeAt(at + 1));
      // A double would write -0 back as 0.
      if (isShortInteger && !(code === MINUS && text[start + 1] === "0")) continue;
      overhead += HEAP_BYTES.exactNumber;
      mayHaveExactNumbers = true;
    }
  }
  return { depth, overhead, mayHaveExactNumbers };
}

/** About how much heap the parsed text takes, which for `[{},{},...]` is over twenty times its length. */
export function weightOf(text: string, { overhead } = outlineOf(text)): number {
  // One character past ASCII can make V8 keep a whole string at two bytes a character.
  return overhead + (Buffer.byteLength(text) === text.length ? text.length : 2 * text.length);
}

/** The weights of the large objects and lists that were read in slices, which would take long to walk. */
export const knownWeights = new WeakMap<object, number>();

/** `weightOf` for a value, with a byte for each character. It looks no further once the weight is over `most`. */
export function weightOfValue(value: unknown, most = Number.POSITIVE_INFINITY): number {
  if (typeof value === "string") return HEAP_BYTES.string + value.length;
  if (typeof value !== "object" || value === null) return HEAP_BYTES.element;
  const known = most === Number.POSITIVE_INFINITY && knownWeights.get(value);
  if (known) return known;
  let bytes = HEAP_BYTES.container;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && bytes <= most; at++) bytes += weightOfValue(value[at], most - bytes);
    return bytes;
  }
  for (const name in value) {
    bytes += HEAP_BYTES.member + name.length + weightOfValue((value as JsonObject)[name], most - bytes);
    if (bytes > most) break;
  }
  return bytes;
}

/** The length of the text if the string does not end in it. */
export function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    if (backslashesBefore(text, at) % 2 === 0) return at;
  }
  return text.length;
}

export function backslashesBefore(text: string, at: number): number {
  let count = 0;
  while (text.charCodeAt(at - 1 - count) === BACKSLASH) count++;
  return count;
}
