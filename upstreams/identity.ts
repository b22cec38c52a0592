import { createRequire } from "node:module";
import type { Implementation } from "@modelcontextprotocol/sdk/types.js";

const { version } = createRequire(import.meta.url)("modegate/package.json") as { version: string };

/** How the gateway names itself, to servers and to clients. */
export const implementation = { name: "modegate", version } satisfies Implementation;
