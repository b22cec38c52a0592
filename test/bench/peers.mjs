import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { newFolder, program, startProbed } from "./processes.mjs";

export const SUPERGATEWAY = "supergateway@4.0.0";
export const MCP_PROXY = "mcp-proxy@6.7.19";
const ECHO = [process.execPath, program("echo")];
let folder;

function installed(file) {
  if (!folder) {
    folder = newFolder();
    console.error(`Installing ${SUPERGATEWAY} and ${MCP_PROXY} into a temporary folder`);
    const quietly = ["--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"];
    execFileSync("npm", ["install", "--prefix", folder, ...quietly, SUPERGATEWAY, MCP_PROXY]);
  }
  return join(folder, "node_modules", file);
}

// Each peer runs at its best: without auth, without a log, and without a store of past events.
export function startSupergateway() {
  const command = ECHO.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  const options = ["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--port", "0"];
  return startProbed([installed("supergateway/dist/index.js"), "--stdio", command, ...options]);
}

export function startMcpProxy() {
  const options = ["--host", "127.0.0.1", "--port", "0", "--server", "stream", "--no-eventStore"];
  return startProbed([installed("mcp-proxy/dist/bin/mcp-proxy.mjs"), ...options, "--", ...ECHO]);
}

export const startBareRelay = () => startProbed([program("bare-relay"), ...ECHO]);
