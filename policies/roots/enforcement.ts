import type { Mode, ServerRules } from "../mode.ts";

export function enforcesRoots(mode: Mode, server: ServerRules): boolean {
  // A ZIM server is confined by its own `directories`, and its `path` arguments name articles.
  if (server.kind === "zim") return false;
  return server.enforceRoots ?? (server.kind === "command" && mode.roots !== undefined);
}
