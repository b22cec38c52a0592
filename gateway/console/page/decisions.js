import { badge, byId, clock, element, modeLabel, quiet, shape, show, table } from "./dom.js";

const BARS = 40;
const HEIGHT = 100;
const BAR_SECONDS = [1, 2, 5, 15, 60, 300, 900, 3600];

let latest;

export function showDecisions(overview) {
  latest = overview;
  const { decisions, time } = overview;
  const shown = byId("denials-only").checked ? decisions.filter(isDenial) : decisions;
  show(byId("chart"), decisions.length > 0 && chartOf(decisions, Date.parse(time)));
  show(
    byId("decisions"),
    shown.length > 0
      ? table(["Time", "Decision", "Caller", "Mode", "Request"], shown.map(rowOf))
      : element("p", { class: "quiet" }, "None yet."),
  );
}

const isDenial = ({ decision }) => decision === "deny";

function rowOf(line) {
  const { time, decision, caller, mode, method, server, name, reason, outcome } = line;
  const request = name ? [server, name].filter(Boolean).join("/") : method;
  const note = isDenial(line) ? reason : outcome !== "ok" && outcome.replace("_", " ");
  const cells = [
    quiet(clock(time)),
    badge(isDenial(line) ? "bad" : "good", decision),
    caller ?? "–",
    modeLabel(mode ?? "–"),
    [request && element("code", {}, request), " ", quiet(note)],
  ];
  return element(
    "tr",
    {},
    cells.map((cell) => element("td", {}, cell)),
  );
}

/** Bars just wide enough for the oldest decision to fit, with denials stacked on top. */
function chartOf(decisions, now) {
  const ageMs = now - Date.parse(decisions.at(-1).time);
  const barMs = 1000 * (BAR_SECONDS.find((seconds) => seconds * 1000 * (BARS - 1) >= ageMs) ?? BAR_SECONDS.at(-1));
  const start = (Math.floor(now / barMs) + 1 - BARS) * barMs;
  const bars = Array.from({ length: BARS }, () => ({ allow: 0, deny: 0 }));
  for (const { time, decision } of decisions) {
    const bar = bars[Math.floor((Date.parse(time) - start) / barMs)];
    if (bar) bar[decision]++;
  }
  const unit = HEIGHT / Math.max(1, ...bars.map(({ allow, deny }) => allow + deny));
  const rectangles = bars.flatMap(({ allow, deny }, index) => {
    const column = { x: index + 0.12, width: 0.76 };
    return [
      shape("rect", { ...column, class: "allow", y: HEIGHT - allow * unit, height: allow * unit }),
      shape("rect", { ...column, class: "deny", y: HEIGHT - (allow + deny) * unit, height: deny * unit }),
    ];
  });
  const total = (decision) => bars.reduce((sum, bar) => sum + bar[decision], 0);
  return [
    shape("svg", { viewBox: `0 0 ${BARS} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true }, rectangles),
    element(
      "figcaption",
      {},
      quiet(clock(start)),
      element("span", { class: "key allow" }, `${total("allow")} allowed`),
      element("span", { class: "key deny" }, `${total("deny")} denied`),
      quiet("now"),
    ),
  ];
}

byId("denials-only").addEventListener("change", () => showDecisions(latest));
