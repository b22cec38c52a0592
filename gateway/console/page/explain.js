import { ask } from "./api.js";
import { badge, byId, element, modeLabel, place, quiet, show, showOptions } from "./dom.js";

const TONES = { allow: "good", deny: "bad", unknown: "warn" };
const form = byId("explain");
let asked = 0;

export function showExplain({ modes, callers }) {
  showOptions(
    form.elements.mode,
    modes.map(({ slug }) => [slug, modeLabel(slug)]),
  );
  showOptions(form.elements.caller, [["", "anyone"], ...callers.map((name) => [name])]);
}

export function explainTool(mode, call) {
  form.elements.mode.value = mode;
  form.elements.call.value = call;
  form.elements.arguments.focus();
  form.requestSubmit();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const turn = ++asked;
  const question = Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
  show(byId("explanation"), element("p", { class: "quiet" }, "Asking…"));
  const answer = await ask("explain", question).then(describe, ({ message }) =>
    element("p", { class: "bad" }, message),
  );
  if (turn === asked) show(byId("explanation"), answer);
});

function describe(explanation) {
  const { decision, reason, steps, exposedAs } = explanation;
  const items = steps.map((step) =>
    element("li", { class: step.allowed ? undefined : "bad" }, `${step.reason} `, place(step)),
  );
  return [
    element("p", { class: "verdict" }, badge(TONES[decision], decision), ` ${reason} `, place(explanation)),
    element("ol", {}, items),
    decision === "allow" && quiet("Clients call it ", element("code", {}, exposedAs)),
  ];
}
