import { writeFileSync } from "node:fs";
import { z } from "zod";
import { policySettings } from "./schema.ts";

const takeVariables = new Set(["server", "mcpServers", "auth", "redis"]);

const schema = z.toJSONSchema(policySettings, {
  io: "input",
  // The draft that editors support best.
  target: "draft-7",
  override({ jsonSchema, path }) {
    const { type, minimum, maximum } = jsonSchema;
    if (!takeVariables.has(String(path[1])) || !["number", "integer", "boolean"].includes(String(type))) return;
    // `port: ${PORT}` is text until it is expanded.
    jsonSchema.anyOf = [
      { type, minimum, maximum },
      { type: "string", pattern: "\\$\\{" },
    ];
    jsonSchema.type = jsonSchema.minimum = jsonSchema.maximum = undefined;
  },
});

const file = new URL("../../policy.schema.json", import.meta.url);
writeFileSync(file, `${JSON.stringify({ title: "Modegate policy", ...schema }, null, 2)}\n`);
