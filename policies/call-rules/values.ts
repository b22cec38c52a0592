import { isJsonObject } from "../json.ts";
import type { ReadKeys } from "./read-keys.ts";

/** cel-js keeps a type for each nesting of lists and maps that it has met, so there must be few. */
const MAX_LEVELS = 8;
/** A loop goes on past an item that fails, and each failure takes microseconds. */
export const MAX_ITEMS = 10_000;

/** Keys in lower-case ASCII, as most are, cannot clash with each other. */
const MAY_CLASH = /[A-Z\x80-\uffff]/;

/** Arguments that no rule can be sure of. Its message is for the client, and quotes no value. */
export class UnclearArguments extends Error {}

export function outOfReach(): never {
  throw new UnclearArguments(
    `a rule reads ${MAX_LEVELS} levels deep, and lists and maps of ${MAX_ITEMS} items at most`,
  );
}

/** Stands for a list or map past the limits. A condition that looks into it fails. */
export class OutOfReach extends Map<never, never> {
  override get = outOfReach;
  override keys = outOfReach;
}

/**
 * A JSON value as a condition must be given it. What needs no change is not copied.
 * @param read Given for arguments, which a server might read otherwise than a rule does.
 */
export function toCel(value: unknown, read?: ReadKeys, isStrict = read !== undefined, level = 1): unknown {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER ? numberOf(String(value)) : value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    if (level > MAX_LEVELS || value.length > MAX_ITEMS) return new OutOfReach();
    const items = value.map((item) => toCel(item, read, isStrict, level + 1));
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  if (!isJsonObject(value)) return numberOf(String(value));

  const keys = Object.keys(value);
  if (level > MAX_LEVELS || keys.length > MAX_ITEMS) return new OutOfReach();
  if (isStrict) refuseCaseClash(keys);
  // cel-js tells a map by its `constructor`, so an object that has such a key cannot stay as it is.
  let copy = Object.hasOwn(value, "constructor") ? new Map(Object.entries(value)) : undefined;
  for (const key of keys) {
    const member = toCel(value[key], readBelow(read, key), isStrict, level + 1);
    if (member === value[key]) continue;
    copy ??= new Map(Object.entries(value));
    copy.set(key, member);
  }
  return copy ?? value;
}

/** A double would take neighbouring ids for one, so a large whole number becomes an `int`. */
function numberOf(digits: string): number | bigint {
  const number = Number(digits);
  const whole = Number.isSafeInteger(number) ? undefined : /^(-?\d{1,20})(?:\.0+)?$/.exec(digits)?.[1];
  return whole === undefined ? number : BigInt(whole);
}

function refuseCaseClash(keys: readonly string[]): void {
  if (!keys.some((key) => MAY_CLASH.test(key))) return;
  if (new Set(keys.map((key) => key.toUpperCase().toLowerCase())).size === keys.length) return;
  throw new UnclearArguments("two keys in the arguments differ only in case");
}

/** Go's JSON decoder ignores case, so its server would act on `Force` where a rule had found no `force`. */
function readBelow(read: ReadKeys | undefined, key: string): ReadKeys | undefined {
  const spellings = read?.like(key);
  if (!spellings || spellings.has(key)) return spellings?.get(key);
  throw new UnclearArguments(`a key in the arguments is spelt almost like ${[...spellings.keys()][0]}`);
}
