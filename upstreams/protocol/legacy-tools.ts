import { isObject, type JsonObject } from "./json.ts";

/** Below these keywords an object is data, not a schema. */
const DATA_KEYWORDS: readonly string[] = ["default", "const", "enum", "examples"];

/**
 * A tool in a form that costs no legacy client its whole list. They refuse `true` for a property's schema and output
 * that is not an object, and the TypeScript SDK compiles every output schema as it lists.
 */
export function toolForLegacy(tool: JsonObject): JsonObject {
  const { inputSchema, outputSchema } = tool;
  const isUsable = isObject(outputSchema) && outputSchema.type === "object" && compiles(outputSchema, outputSchema);
  return {
    ...tool,
    inputSchema: withObjectProperties(inputSchema),
    outputSchema: isUsable ? withObjectProperties(outputSchema) : undefined,
  };
}

function withObjectProperties(schema: unknown): unknown {
  if (!isObject(schema) || !isObject(schema.properties)) return schema;
  const spelledOut = (property: unknown) => (property === true ? {} : property === false ? { not: {} } : property);
  const properties = Object.entries(schema.properties).map(([name, property]) => [name, spelledOut(property)]);
  return { ...schema, properties: Object.fromEntries(properties) };
}

/** Looks for what generators get wrong: a `$ref` that leads nowhere, and a pattern in another language's dialect. */
function compiles(schema: unknown, root: JsonObject): boolean {
  if (typeof schema !== "object" || schema === null) return true;
  const base = isObject(schema) && typeof schema.$id === "string" ? schema : root;
  try {
    return Object.entries(schema).every(([keyword, value]) => {
      if (typeof value !== "string") return DATA_KEYWORDS.includes(keyword) || compiles(value, base);
      if (keyword === "pattern") return new RegExp(value, "u");
      return keyword !== "$ref" || !value.startsWith("#/") || resolve(base, value) !== undefined;
    });
  } catch {
    return false;
  }
}

function resolve(root: JsonObject, pointer: string): unknown {
  const keys = pointer.split("/").map((key) => decodeURIComponent(key).replaceAll("~1", "/").replaceAll("~0", "~"));
  return keys.slice(1).reduce<unknown>((holder, key) => Reflect.get(Object(holder), key), root);
}
