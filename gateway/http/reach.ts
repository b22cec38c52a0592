import { lookup } from "node:dns/promises";
import { BlockList, isIP } from "node:net";
import type { Logger } from "pino";
import type { Policy } from "../config/policy.ts";
import { PolicyError } from "../config/problems.ts";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

const unbracket = (host: string) => host.replace(/^\[(.*)\]$/, "$1");

/** The name in a `Host` header or an `allowedHosts` entry, without its port and in its usual spelling. */
export function hostnameOf(host: string): string | undefined {
  if (/[/@?#\\\s]/.test(host)) return undefined;
  return URL.parse(`http://${isIP(host) === 6 ? `[${host}]` : host}`)?.hostname;
}

export const isAddress = (hostname: string) => isIP(unbracket(hostname)) !== 0;

export function isLoopbackAddress(hostname: string): boolean {
  const address = unbracket(hostname);
  const family = isIP(address);
  return family !== 0 && LOOPBACK.check(address, family === 6 ? "ipv6" : "ipv4");
}

async function isLoopback(host: string, log: Logger): Promise<boolean> {
  const hostname = hostnameOf(host) ?? "";
  if (hostname !== "localhost") return isLoopbackAddress(hostname);
  const addresses = await lookup(hostname, { all: true }).catch(() => []);
  if (addresses.length > 0 && addresses.every(({ address }) => isLoopbackAddress(address))) return true;
  log.warn("localhost does not resolve to a loopback address here, so it counts as a public host");
  return false;
}

/** Whether the policy makes the gateway public. Throws, with the remedy, if it is not safe to serve. */
export async function safeReach({ server, auth }: Policy, log: Logger): Promise<"loopback" | "public"> {
  const named = [
    { key: "server.host", host: server.host },
    ...(server.publicUrl ? [{ key: "server.publicUrl", host: new URL(server.publicUrl).hostname }] : []),
    ...server.allowedHosts.map((host) => ({ key: "server.allowedHosts", host })),
  ];
  const loopback = await Promise.all(named.map(({ host }) => isLoopback(host, log)));
  const cause = named.find((_name, index) => !loopback[index]);
  if (cause && !auth) {
    throw new PolicyError(
      `${cause.key} (${cause.host}) is not loopback, so the gateway is public, and it has no auth. ` +
        "Set MODEGATE_AUTH_TOKEN, add a token with `modegate token NAME`, or stay on 127.0.0.1.",
    );
  }
  if (server.sse && !loopback[0]) {
    throw new PolicyError(
      `server.sse works on a loopback host only, and the host is ${server.host}. Turn it off, and point clients at /mcp.`,
    );
  }
  return cause ? "public" : "loopback";
}
