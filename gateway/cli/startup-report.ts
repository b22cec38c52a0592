import type { AddressInfo } from "node:net";
import { UpstreamFailure } from "../../upstreams/failure.ts";
import type { ServerEntry } from "../config/policy.ts";
import type { Gateway } from "../gateway.ts";
import { tooManyTools } from "../relay/tool-count.ts";
import type { View } from "../relay/view.ts";
import { needsCaller, plainViews } from "../relay/warm-up.ts";
import { counted, printable, table } from "./terminal.ts";

/** Each mode's URL and tool count, and each server's state. */
export function startupReport(gateway: Gateway, { address, port }: AddressInfo): string {
  const { policy } = gateway.rules;
  const host =
    address === "0.0.0.0" || address === "::" ? "127.0.0.1" : address.includes(":") ? `[${address}]` : address;
  const base = policy.server.publicUrl ?? `http://${host}:${port}`;
  const views = plainViews(gateway);
  const modes = views.map(({ mode, catalog, servers }) => {
    const isImplicit = mode === policy.implicitMode;
    const url = isImplicit ? `${base}/mcp` : `${base}/mcp/${mode.slug}`;
    return [
      isImplicit ? "(all)" : mode.slug,
      url,
      String(catalog.tools.size),
      [...servers.keys()].join(", ") || "none",
    ];
  });
  const servers = [...policy.servers.values()].map((server) => [server.name, ...stateOf(server, views)]);
  const warnings = views.flatMap(({ mode, catalog }) => tooManyTools(mode, catalog) ?? []);
  return [
    table([["Mode", "URL", "Tools", "Servers"], ...modes]),
    table([["Server", "State", ""], ...servers]),
    ...warnings.map((warning) => `Warning: ${printable(warning)}\n`),
    `Listening on ${address.includes(":") ? `[${address}]` : address}:${port}, ${policy.auth ? "with bearer auth" : "for this machine only"}. Console: ${base}/console\n`,
  ].join("\n");
}

function stateOf(server: ServerEntry, views: readonly View[]): [state: string, detail: string] {
  if (server.disabled) return ["disabled", ""];
  const view = views.find(({ servers }) => servers.has(server.name));
  const access = view?.servers.get(server.name);
  if (!view || !access) return ["idle", "in no mode"];
  if (needsCaller(server)) return ["idle", "starts with each caller's own credentials"];
  if (access.tenant instanceof UpstreamFailure) return ["failed", access.tenant.message];
  const listing = view.listingOf(access);
  if (listing) return ["ready", counted(listing.tools.items.size, "tool")];
  const failure = view.failureOf(access);
  return failure ? ["failed", failure.message] : ["starting", "no answer yet"];
}
