import { fileURLToPath } from "node:url";

// The gateway imports this module to start the server, so it must load nothing heavy.

const beside = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** The largest JSON-RPC message that the server sends: a 100 MiB entry in base64, with room for its envelope. */
export const zimResultBytes = 136 * 1024 * 1024;

/** Holds the small archive that ships with the package. */
export const sampleArchiveDirectory = beside("sample/archive");

export function zimCommand(directories: string[], surface: "simple" | "advanced"): { command: string; args: string[] } {
  return { command: process.execPath, args: [beside("main.js"), "--surface", surface, "--", ...directories] };
}
