import { UriTemplate } from "@modelcontextprotocol/sdk/shared/uriTemplate.js";
import type { JsonObject } from "../../upstreams/protocol/json.ts";
import type { Source } from "./catalog.ts";

// Where two servers claim one URI, the first keeps it. The other's gets this fragment, with the server's name.
const ALIAS = /#modegate-server=([^#]+)$/;
// Matching is by regular expression, whose time grows faster than the URI does.
const MAX_TEMPLATED_URI = 4096;
const QUERY_EXPRESSIONS = /\{[?&][^}]*\}/g;

/** A resource under its server's own URI. */
export interface Located {
  readonly server: string;
  readonly uri: string;
}

export interface ListedResource extends Located {
  /** As the client sees it. */
  readonly item: JsonObject;
}

interface Template extends ListedResource {
  matches(uri: string): boolean;
}

export const aliasOf = (uri: string, server: string) => `${uri}#modegate-server=${encodeURIComponent(server)}`;

/** Which server of a mode answers for which URI. */
export class ResourceTable {
  readonly resources: ListedResource[] = [];
  readonly templates: Template[] = [];
  readonly #claims = new Map<string, string[]>();

  constructor(sources: readonly Source[]) {
    const shapes = new Map<string, string>();
    for (const { server, listing } of sources) {
      for (const [uri, item] of listing?.resources.items ?? []) {
        this.resources.push({ server: server.name, uri, item: { ...item, uri: this.claim(server.name, uri) } });
      }
      for (const [uri, item] of listing?.resourceTemplates.items ?? []) {
        // `a://{id}` and `a://{name}` stand for the same URIs.
        const shape = uri.replace(/\{([+#./;?&]?)[^}]*\}/g, "{$1}");
        const first = shapes.get(shape) ?? server.name;
        shapes.set(shape, first);
        const uriTemplate = first === server.name ? uri : aliasOf(uri, server.name);
        this.templates.push({ server: server.name, uri, item: { ...item, uriTemplate }, matches: matcherFor(uri) });
      }
    }
  }

  /** Makes the URI readable from the server, and gives the name that it goes by. */
  claim(server: string, uri: string): string {
    const claimants = this.#claims.get(uri) ?? [];
    if (!claimants.includes(server)) this.#claims.set(uri, [...claimants, server]);
    return (claimants[0] ?? server) === server ? uri : aliasOf(uri, server);
  }

  /** The servers whose lists cover the URI. The first one keeps its plain form. */
  claimantsOf(uri: string): string[] {
    const byTemplate = this.templates.filter((template) => template.uri === uri || template.matches(uri));
    return [...(this.#claims.get(uri) ?? []), ...byTemplate.map(({ server }) => server)];
  }

  /** @param linkers The servers whose results have linked a URI, which counts for less than a list. */
  locate(exposed: string, linkers: (uri: string) => readonly string[]): Located | undefined {
    const claimants = (uri: string) => [...this.claimantsOf(uri), ...linkers(uri)];
    const uri = exposed.replace(ALIAS, "");
    const aliased = uri === exposed ? undefined : claimants(uri).find((server) => aliasOf(uri, server) === exposed);
    if (aliased !== undefined) return { server: aliased, uri };
    const [server] = uri === exposed ? claimants(uri) : (this.#claims.get(exposed) ?? []);
    return server === undefined ? undefined : { server, uri: exposed };
  }
}

function matcherFor(template: string): (uri: string) => boolean {
  // The SDK wants every query parameter, in order, where RFC 6570 makes each optional.
  const path = template.replace(QUERY_EXPRESSIONS, "");
  const stem = path.split("{", 1)[0] ?? "";
  try {
    const parsed = new UriTemplate(path);
    return (uri) => {
      if (uri.length > MAX_TEMPLATED_URI || !uri.startsWith(stem)) return false;
      if (path === template) return parsed.match(uri) !== null;
      return parsed.match(uri.replace(path.includes("?") ? /&.*/s : /\?.*/s, "")) !== null;
    };
  } catch {
    return () => false;
  }
}
