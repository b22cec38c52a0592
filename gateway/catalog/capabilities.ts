import { LATEST_LEGACY_VERSION, MODERN_VERSION } from "../../upstreams/protocol/eras.ts";
import { Extension, extensionIn, extensionsExcept } from "../../upstreams/protocol/extensions.ts";
import { isObject, type JsonObject, stringifyJson, weightOf, weightOfValue } from "../../upstreams/protocol/json.ts";
import { CAPABILITIES, type Listing, offers, offersSkills } from "../../upstreams/protocol/lists.ts";
import { ErrorCode, errorReply, type Reply } from "../../upstreams/protocol/messages.ts";
import { offersTasks } from "../../upstreams/protocol/tasks.ts";

// A client's capabilities are kept in its session, its view and its connections.
const MAX_CAPABILITIES_CHARS = 16_384;
const MAX_CAPABILITIES_WEIGHT = 65_536;
// A value this light is within both limits, even if every character needs an escape. Most are, and need not be written.
const LIGHT = 2048;

// It brings methods of its own, which the gateway does not route.
const UNROUTED = [Extension.events];

const EXPOSURE_NEEDED = {
  [Extension.tasks]: ["tools"],
  [Extension.apps]: ["tools", "resources"],
  [Extension.skills]: ["skills"],
};

/** The client capabilities that the gateway can carry to a server. */
export function routedCapabilities({ elicitation, sampling, roots, extensions }: JsonObject): JsonObject {
  return {
    elicitation: isObject(elicitation) ? elicitation : undefined,
    sampling: isObject(sampling) ? sampling : undefined,
    roots: isObject(roots) ? {} : undefined,
    extensions: extensionsExcept(extensions, UNROUTED),
  };
}

/** The error for client capabilities that are too large to keep. */
export function oversizeCapabilities(capabilities: JsonObject): Reply | undefined {
  if (weightOfValue(capabilities, LIGHT) <= LIGHT) return undefined;
  const text = stringifyJson(capabilities);
  if (text.length <= MAX_CAPABILITIES_CHARS && weightOf(text) <= MAX_CAPABILITIES_WEIGHT) return undefined;
  const limit = `${MAX_CAPABILITIES_CHARS} characters, and ${MAX_CAPABILITIES_WEIGHT} bytes once parsed,`;
  return errorReply(ErrorCode.invalidParams, `capabilities may take ${limit} at most`);
}

/** What the servers offer between them. One that has not answered yet may offer anything. */
export function mergedCapabilities(listings: readonly (Listing | undefined)[], exposed: readonly string[]): JsonObject {
  const someOffer = (capability: string, flag?: string) =>
    listings.some((listing) => !listing || offers(listing.greeting, capability, flag));
  const merged: JsonObject = {};
  for (const capability of CAPABILITIES) {
    // A reload can change a list whether or not its server ever does.
    if (exposed.includes(capability) && someOffer(capability)) merged[capability] = { listChanged: true };
  }
  // The extension reads a skill's files as resources.
  if (exposed.includes("skills") && listings.some((listing) => listing && offersSkills(listing.greeting))) {
    merged.resources = { listChanged: true };
  }
  if (merged.resources && someOffer("resources", "subscribe"))
    merged.resources = { listChanged: true, subscribe: true };
  if ((merged.prompts || merged.resources) && someOffer("completions")) merged.completions = {};
  if (someOffer("logging")) merged.logging = {};
  merged.extensions = mergedExtensions(listings, exposed);
  return merged;
}

function mergedExtensions(listings: readonly (Listing | undefined)[], exposed: readonly string[]) {
  const declared = listings.map((listing) => listing?.greeting.capabilities ?? {});
  const merged: JsonObject = Object.assign({}, ...declared.map(({ extensions }) => extensionsExcept(extensions, [])));
  if (declared.some(offersTasks)) merged[Extension.tasks] = {};
  const skills = declared.map((capabilities) => extensionIn(capabilities, Extension.skills));
  // A client may then read the folders of every skill.
  if (skills.some((settings) => settings && settings.directoryRead !== true)) merged[Extension.skills] = {};
  // A client would call the methods of any other, and be refused.
  const unrouted = Object.keys(merged).filter((name) => !Object.hasOwn(EXPOSURE_NEEDED, name));
  return extensionsExcept(merged, [...unrouted, ...extensionsWithheld(exposed)]);
}

/** Those that cannot work with what a mode exposes. Neither its clients nor its servers are told of them. */
export function extensionsWithheld(exposed: readonly string[]): string[] {
  return Object.entries(EXPOSURE_NEEDED).flatMap(([name, needed]) =>
    needed.every((kind) => exposed.includes(kind)) ? [] : name,
  );
}

/** A mode's capabilities in the words of one protocol version. Only the two latest have tasks. */
export function capabilitiesIn(version: string, capabilities: JsonObject): JsonObject {
  if (version === MODERN_VERSION || !extensionIn(capabilities, Extension.tasks)) return capabilities;
  const tasks = { list: {}, cancel: {}, requests: { tools: { call: {} } } };
  const extensions = extensionsExcept(capabilities.extensions, [Extension.tasks]);
  return { ...capabilities, extensions, tasks: version === LATEST_LEGACY_VERSION ? tasks : undefined };
}
