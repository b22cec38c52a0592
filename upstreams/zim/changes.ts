import { type McpServer, type ProtocolEra, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import type { Library } from "./archive/library.ts";
import { archiveUris, filesUri } from "./resources.ts";

/** Polled, because file events do not cross network mounts and container volumes. */
export const pollMs = 2000;
const maxSubscriptions = 4096;
const maxUriLength = 2048;

/** Tells the client when archives come, go or are replaced, for as long as it is connected. */
export function announceChanges({ server }: McpServer, library: Library, era: ProtocolEra): void {
  const subscribed = new Set<string>();
  server.setRequestHandler("resources/subscribe", ({ params: { uri } }) => {
    if (uri.length > maxUriLength || (subscribed.size >= maxSubscriptions && !subscribed.has(uri))) {
      const message = `At most ${maxSubscriptions} URIs, of ${maxUriLength} characters each, can be subscribed to.`;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
    }
    subscribed.add(uri);
    return {};
  });
  server.setRequestHandler("resources/unsubscribe", ({ params: { uri } }) => {
    subscribed.delete(uri);
    return {};
  });

  const versions = () => new Map(library.list().map(({ name, version }) => [name, version]));
  let before = versions();
  const poll = async () => {
    const now = versions();
    const changed = [...new Set([...before.keys(), ...now.keys()])].filter(
      (name) => before.get(name) !== now.get(name),
    );
    const cameOrWent = changed.some((name) => before.has(name) !== now.has(name));
    before = now;
    if (cameOrWent) await server.sendResourceListChanged();
    for (const uri of new Set(changed.flatMap((name) => [filesUri, ...archiveUris(name)]))) {
      // In the modern era the SDK knows who listens for what.
      if (era === "modern" || subscribed.has(uri)) await server.sendResourceUpdated({ uri });
    }
  };
  const timer = setInterval(() => poll().catch(console.error), pollMs).unref();
  server.onclose = () => clearInterval(timer);
}
