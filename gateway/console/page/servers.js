import { badge, byId, clock, counted, element, show } from "./dom.js";

const TONES = { ready: "good", failed: "bad", starting: "warn", idle: "plain", disabled: "plain" };

export function showServers({ servers }) {
  show(byId("servers"), servers.map(rowOf));
}

function rowOf({ name, kind, state, connections, needsCaller, lastError, withheld }) {
  const facts = [kind, counted(connections, "connection"), needsCaller && "for each caller"];
  return element(
    "li",
    {},
    badge(TONES[state], state),
    element("strong", {}, name),
    element("span", { class: "quiet facts" }, facts.filter(Boolean).join(" · ")),
    lastError &&
      element(
        "p",
        { class: state === "failed" ? "bad" : "quiet" },
        lastError.time && `Last error, ${clock(lastError.time)}: `,
        `The server ${lastError.text}`,
      ),
    withheld.length > 0 &&
      element("p", { class: "warn" }, `Withheld until modegate lock accepts them: ${withheld.join(", ")}`),
  );
}
