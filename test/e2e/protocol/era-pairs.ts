import { ERAS } from "../../support/clients.ts";

/** A server of each era on each transport, as `[name, options]`. */
export const SERVERS = ERAS.flatMap((era) =>
  ["stdio", "http"].map((transport) => [`${era}-${transport}`, { era, transport }]),
);
export const NAMES = SERVERS.map(([name]) => name);
/** A client's era with a server's name. */
export const PAIRS = ERAS.flatMap((era) => NAMES.map((name) => ({ era, name })));
