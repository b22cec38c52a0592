import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { scratchFolder } from "./cleanup.ts";

const programOf = (name) =>
  fileURLToPath(new URL(`../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, import.meta.url));

// Entries for `mcpServers`.
export const everythingServer = () => ({ command: process.execPath, args: [programOf("everything"), "stdio"] });
export const filesystemServer = (...folders) => ({
  command: process.execPath,
  args: [programOf("filesystem"), ...folders],
});
export const memoryServer = () => ({
  command: process.execPath,
  args: [programOf("memory")],
  env: { MEMORY_FILE_PATH: join(scratchFolder(), "memory.jsonl") },
});
