import { ask } from "./api.js";
import { badge, byId, element, modeLabel, place, quiet, show } from "./dom.js";
import { explainTool } from "./explain.js";

const panel = byId("tools");
let opened;
let latestModes = [];

export const isOpen = (id) => opened?.id === id;

/** Opens one cell of the grid into its tools, or closes it. */
export async function toggleTools(id, mode, server) {
  const wasOpen = isOpen(id);
  byId(opened?.id)?.setAttribute("aria-expanded", false);
  opened = wasOpen ? undefined : { id, mode, server };
  byId(id)?.setAttribute("aria-expanded", !wasOpen);
  await refreshTools(latestModes);
  (wasOpen ? byId(id) : panel)?.focus();
}

export async function refreshTools(modes) {
  latestModes = modes;
  const asked = opened;
  const cell = modes.find(({ slug }) => slug === asked?.mode)?.servers.find(({ server }) => server === asked.server);
  if (!cell) {
    panel.hidden = true;
    return;
  }
  const { mode, server } = asked;
  const tools = await ask(`tools?${new URLSearchParams({ mode, server })}`).catch(() => undefined);
  if (!tools || opened !== asked) return;
  const isUnknown = cell.allowed && cell.tools === undefined;
  panel.hidden = false;
  show(
    panel,
    element("h3", {}, `${server} in ${modeLabel(mode)} `, quiet(cell.reason, " ", place(cell))),
    isUnknown &&
      element("p", { class: "quiet" }, "The server has not given its tools, or gives them only to a caller."),
    element(
      "ul",
      { class: "rows" },
      tools.map((tool) => rowOf(mode, server, tool)),
    ),
  );
}

function badgeOf({ allowed, rule }) {
  if (allowed) return badge("good", "allow");
  return rule === "lock" ? badge("warn", "withheld") : badge("bad", "deny");
}

function rowOf(mode, server, tool) {
  const { name, allowed, description, reason, pathArguments, needsCapability } = tool;
  const explain = () => explainTool(mode, `${server}/${name}`);
  const notes = [
    pathArguments.length > 0 && `Held to the roots: ${pathArguments.join(", ")}.`,
    needsCapability && "Only for a client with some capability.",
  ];
  return element(
    "li",
    {},
    badgeOf(tool),
    element(
      "button",
      { id: `tool:${mode}:${server}/${name}`, type: "button", class: "link", title: "Explain", click: explain },
      name,
    ),
    element(
      "div",
      {},
      element("p", { class: "description", title: description }, description),
      element("p", { class: "quiet" }, allowed ? notes.filter(Boolean).join(" ") : [`${reason} `, place(tool)]),
    ),
  );
}

byId("console").addEventListener("keydown", ({ key, target }) => {
  const isNear = panel.contains(target) || byId("grid").contains(target);
  if (key === "Escape" && opened && isNear) toggleTools(opened.id);
});
