import { parseArgs } from "node:util";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { Library } from "./archive/library.ts";
import { pollMs } from "./changes.ts";
import { redacted } from "./errors.ts";
import { zimResultBytes } from "./launch.ts";
import { createServer } from "./server.ts";

const { values, positionals: directories } = parseArgs({
  options: { surface: { type: "string", default: "advanced" } },
  allowPositionals: true,
});
const { surface } = values;
if (directories.length === 0 || directories.includes("") || (surface !== "simple" && surface !== "advanced")) {
  console.error("Usage: main.js [--surface simple|advanced] -- DIRECTORY...");
  process.exit(2);
}

const library = new Library(directories);

/** Exiting is how a stdio server says that it is unusable: the gateway reports that, and starts it again later. */
function exitIfUnusable(): void {
  if (library.gatekeeper.readableDirectories().length > 0) return;
  console.error(`None of the ZIM directories can be read: ${directories.map(redacted).join(", ")}`);
  process.exit(1);
}

exitIfUnusable();
setInterval(exitIfUnusable, pollMs).unref();

// All callers share this process, and the transport closes on a message above its limit. So that must lie well above
// what the gateway lets through.
const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: zimResultBytes });
serveStdio(({ era }) => createServer(library, surface, era), { transport, onerror: console.error });
