import { type Node as JsonNode, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { type Node, nodeAt, type Origin } from "../tree.ts";
import type { TreeBuilder } from "./tree-builder.ts";

function parse(text: string, builder: TreeBuilder): JsonNode | undefined {
  const errors: ParseError[] = [];
  let root: JsonNode | undefined;
  try {
    root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  } catch {
    // The parser reports every fault but running out of stack.
    builder.fail(builder.origin(0), "nested too deeply");
  }
  builder.refuseSyntax(
    errors.map(({ error, offset }) => ({
      offset,
      message: `invalid JSON:${printParseErrorCode(error).replace(/[A-Z]/g, " $&").toLowerCase()}`,
    })),
  );
  return root;
}

/** Reads JSON as editors save it: with comments and trailing commas. */
export function readJson(text: string, builder: TreeBuilder): Node {
  function read(parsed: JsonNode | undefined, origin: Origin, depth: number): Node {
    builder.checkDepth(origin, depth);
    if (!parsed) return nodeAt(origin, null);
    const { type, children = [], offset, length } = parsed;
    if (type === "array") {
      const value = children.map((item, index) => read(item, builder.below(origin, index, item.offset), depth + 1));
      return nodeAt(origin, value);
    }
    if (type !== "object") return nodeAt(origin, parsed.value, text.slice(offset, offset + length));
    const map = new Map<string, Node>();
    for (const property of children) {
      const [key, value] = property.children ?? [];
      builder.add(map, key?.value, read(value, builder.below(origin, key?.value, property.offset), depth + 1));
    }
    return nodeAt(origin, map);
  }

  return read(parse(text, builder), builder.origin(0), 0);
}
