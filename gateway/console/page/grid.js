import { byId, counted, element, modeLabel, quiet, show, table } from "./dom.js";
import { isOpen, refreshTools, toggleTools } from "./tools.js";

/** The modes by the servers. */
export function showGrid({ modes, servers, everything }) {
  const rows = modes.map((mode) =>
    element(
      "tr",
      {},
      modeHeading(mode),
      mode.servers.map((cell) => cellOf(mode, cell)),
      sizeCells(mode, everything),
    ),
  );
  const foot = element(
    "tr",
    {},
    element("th", { scope: "row", colspan: servers.length + 1 }, "With no gateway"),
    sizeCells(everything, everything),
  );
  show(byId("grid"), table(["Mode", ...servers.map(({ name }) => name), "Tools", "Estimated tokens"], rows, foot));
  refreshTools(modes);
}

function modeHeading({ slug, roots }) {
  return element(
    "th",
    { scope: "row", title: roots?.join(", ") },
    modeLabel(slug),
    roots && quiet(` ${counted(roots.length, "root")}`),
  );
}

function cellOf({ slug }, cell) {
  const { server, allowed, tools, hidden } = cell;
  const id = `cell:${slug}:${server}`;
  const isKnown = tools !== undefined;
  const meaning = !allowed ? "not in the mode" : isKnown ? counted(tools, "tool") : "tools not known yet";
  const button = element(
    "button",
    {
      id,
      type: "button",
      class: `cell ${!allowed ? "out" : isKnown ? "in" : "unknown"}`,
      "aria-label": `${modeLabel(slug)}, ${server}: ${meaning}`,
      "aria-controls": "tools",
      "aria-expanded": isOpen(id),
      click: () => toggleTools(id, slug, server),
    },
    !allowed ? "–" : (tools ?? "?"),
    hidden > 0 && quiet(` of ${tools + hidden}`),
  );
  return element("td", {}, button);
}

function sizeCells({ tools, tokens, usesSearch }, everything) {
  return [
    element("td", {}, tools, usesSearch && quiet(" by search")),
    element(
      "td",
      { class: "tokens" },
      element("progress", { value: tokens, max: everything.tokens || 1, "aria-hidden": true }),
      tokens.toLocaleString("en"),
    ),
  ];
}
