import { isJsonObject } from "../json.ts";

interface Property {
  readonly name: string;
  /** As `edits[].file`. */
  readonly place: string;
}

/** References can multiply, and a server's schema must not be able to stall the gateway. */
const MAX_VISITS = 10_000;
const MAX_DEPTH = 64;

/** The properties of a JSON Schema, at any depth, that can hold a string or a list of them. */
export function schemaProperties(root: unknown): Property[] {
  const found: Property[] = [];
  let visits = 0;

  const visit = (schema: unknown, name: string, place: string, above: readonly unknown[]): void => {
    if (above.includes(schema) || above.length > MAX_DEPTH || ++visits > MAX_VISITS) return;
    const trail = [...above, schema];
    const { $ref, allOf, anyOf, oneOf, items, prefixItems, properties, type } = isJsonObject(schema) ? schema : {};

    const variants = [resolve(root, $ref), allOf, anyOf, oneOf].flat().filter((variant) => variant !== undefined);
    const elements = [items, prefixItems].flat().filter((element) => element !== undefined);
    const members = Object.entries(isJsonObject(properties) ? properties : {});
    const isLeaf = variants.length + elements.length + members.length === 0;
    if (place !== "" && holdsStrings(type, isLeaf)) found.push({ name, place });

    for (const variant of variants) visit(variant, name, place, trail);
    for (const element of elements) visit(element, name, `${place}[]`, trail);
    for (const [key, member] of members) visit(member, key, place === "" ? key : `${place}.${key}`, trail);
  };

  visit(root, "", "", []);
  return found;
}

function holdsStrings(type: unknown, isLeaf: boolean): boolean {
  return [type].flat().some((one) => one === "string" || (isLeaf && (one === undefined || one === "array")));
}

function resolve(root: unknown, reference: unknown): unknown {
  if (typeof reference !== "string" || !reference.startsWith("#")) return undefined;
  const keys = reference.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  return keys.slice(1).reduce((schema, key) => (isJsonObject(schema) ? schema[key] : undefined), root);
}
