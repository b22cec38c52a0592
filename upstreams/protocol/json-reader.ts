import { randomUUID } from "node:crypto";
import {
  backslashesBefore,
  COMMA,
  closingQuote,
  isCloser,
  isOpener,
  type JsonObject,
  knownWeights,
  MAX_DEPTH,
  outlineOf,
  parseJson,
  QUOTE,
  TooDeepError,
  weightOf,
} from "./json.ts";
import { type Holder, setLongString } from "./long-strings.ts";

/** Stands for a value that began in an earlier slice or ends in a later one. No peer can know it. */
const ELSEWHERE = randomUUID();
const LONGEST_ESCAPE = String.raw`\u0000`.length;
/** What cannot be cut, such as a name or a number, is scanned again with each slice. */
const MAX_UNCUT_CHARS = 256 * 1024;

interface OpenHolder {
  readonly holder: Holder;
  readonly weightBefore: number;
  hasMembers: boolean;
}

interface OpenString {
  readonly holder: Holder;
  readonly key: string | number;
  readonly pieces: string[];
}

/**
 * `parseJson` for a text that comes in slices. It only finds where a slice may be cut. Each run of members between two
 * cuts is put in brackets and given to `parseJson`, so every character is still checked by the native parser.
 */
export class JsonReader {
  /** About how much heap the value takes so far. */
  weight = 0;
  readonly #values: unknown[] = [];
  readonly #outer: OpenHolder[] = [];
  #inner: OpenHolder = { holder: this.#values, weightBefore: 0, hasMembers: false };
  #string: OpenString | undefined;
  #uncut = "";

  /** Throws if the text is no JSON, is nested too deep, or cannot be cut. */
  push(slice: string): void {
    let text = this.#uncut + slice;
    if (this.#string) text = this.#readString(text, this.#string);
    this.#uncut = this.#string ? text : this.#readMembers(text);
    if (this.#uncut.length > MAX_UNCUT_CHARS) throw new RangeError("The JSON has no place to be cut");
  }

  /** Throws unless the text was one whole value. */
  end(): unknown {
    const isOpen = this.#string !== undefined || this.#outer.length > 0;
    if (!isOpen) this.#add(`${this.#uncut}]`);
    if (isOpen || this.#values.length !== 1) throw new SyntaxError("The text is not one JSON value");
    return this.#values[0];
  }

  /** Gives what is left of the text. */
  #readMembers(text: string): string {
    const openers: number[] = [];
    let start = 0;
    let afterValue = 0;
    let at = 0;
    for (; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === QUOTE) {
        const end = closingQuote(text, at);
        if (end === text.length) break;
        at = end;
      } else if (code === COMMA) afterValue = at;
      else if (isOpener(code)) openers.push(at);
      else if (isCloser(code)) {
        afterValue = at + 1;
        if (openers.pop() !== undefined) continue;
        this.#close(text.slice(start, afterValue));
        start = afterValue;
      }
    }
    for (const opener of openers) {
      this.#open(text.slice(start, opener), text[opener] === "[" ? [] : {});
      start = opener + 1;
    }
    const { holder } = this.#inner;
    const beforeString = at < text.length ? text.slice(start, at) : undefined;
    if (beforeString !== undefined && (Array.isArray(holder) || beforeString.trimEnd().endsWith(":"))) {
      this.#string = { holder, key: this.#addWith(beforeString, ""), pieces: [] };
      return this.#readString(text.slice(at + 1), this.#string);
    }
    if (afterValue <= start) return text.slice(start);
    this.#add(text.slice(start, afterValue) + closerOf(holder));
    return text.slice(afterValue);
  }

  /** Gives what is left of the text. */
  #readString(text: string, { holder, key, pieces }: OpenString): string {
    const end = closingQuote(text, -1);
    const cut = end < text.length ? end : cutOutsideEscapes(text);
    const quoted = `"${text.slice(0, cut)}"`;
    pieces.push(JSON.parse(quoted));
    this.weight += weightOf(quoted);
    if (end === text.length) return text.slice(cut);
    setLongString(holder, key, pieces);
    this.#string = undefined;
    return text.slice(end + 1);
  }

  #open(run: string, holder: Holder): void {
    if (this.#outer.length >= MAX_DEPTH) throw new TooDeepError();
    this.#addWith(run, holder);
    this.#outer.push(this.#inner);
    this.#inner = { holder, weightBefore: this.weight, hasMembers: false };
  }

  #close(run: string): void {
    this.#add(run);
    const outer = this.#outer.pop();
    if (!outer) throw new SyntaxError("The JSON closes more than it has opened");
    knownWeights.set(this.#inner.holder, this.weight - this.#inner.weightBefore);
    this.#inner = outer;
  }

  /** Adds a run that stops just before a value, and then that value. Gives its key. */
  #addWith(run: string, value: unknown): string | number {
    const { holder } = this.#inner;
    const members = this.#add(`${run}"${ELSEWHERE}"${closerOf(holder)}`);
    const key = Array.isArray(holder)
      ? holder.length - 1
      : String(Object.keys(members).find((name) => holder[name] === ELSEWHERE));
    Reflect.set(holder, key, value);
    return key;
  }

  /** @param run Ends in its closing bracket. */
  #add(run: string): Holder {
    const { holder, hasMembers } = this.#inner;
    const earlier = hasMembers ? (Array.isArray(holder) ? "null" : `"${ELSEWHERE}":null`) : "";
    const text = (Array.isArray(holder) ? "[" : "{") + earlier + run;
    const outline = outlineOf(text);
    const members = parseJson(text, MAX_DEPTH + 1 - this.#outer.length, outline) as Holder;
    const added = Array.isArray(holder)
      ? addItems(holder, members as unknown[], hasMembers ? 1 : 0)
      : addFields(holder, members as JsonObject);
    this.#inner.hasMembers ||= added > 0;
    this.weight += weightOf(text, outline);
    return members;
  }
}

const closerOf = (holder: Holder) => (Array.isArray(holder) ? "]" : "}");

function addItems(list: unknown[], items: readonly unknown[], first: number): number {
  for (let at = first; at < items.length; at++) list.push(items[at]);
  return items.length - first;
}

function addFields(object: JsonObject, fields: JsonObject): number {
  const names = Object.keys(fields).filter((name) => name !== ELSEWHERE);
  // An assignment to `__proto__` would set the prototype.
  for (const name of names) {
    Object.defineProperty(object, name, { value: fields[name], writable: true, enumerable: true, configurable: true });
  }
  return names.length;
}

/** The end of a string's slice, or the start of its last escape, which may go on in the next. */
function cutOutsideEscapes(text: string): number {
  const tail = text.slice(-LONGEST_ESCAPE);
  const last = text.length - tail.length + tail.lastIndexOf("\\");
  return tail.includes("\\") && backslashesBefore(text, last) % 2 === 0 ? last : text.length;
}
