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

function faceOf({ allowed, tools }) {
  if (!allowed) return { look: "out", sign: "–", meaning: "not in the mode" };
  if (tools === undefined) return { look: "unknown", sign: "?", meaning: "tools not known yet" };
  return { look: "in", sign: tools, meaning: counted(tools, "tool") };
}

function cellOf({ slug }, cell) {
  const { server, tools, hidden } = cell;
  const id = `cell:${slug}:${server}`;
  const { look, sign, meaning } = faceOf(cell);
  const button = element(
    "button",
    {
      id,
      type: "button",
      class: `cell ${look}`,
      "aria-label": `${modeLabel(slug)}, ${server}: ${meaning}`,
      "aria-controls": "tools",
      "aria-expanded": isOpen(id),
      click: () => toggleTools(id, slug, server),
    },
    sign,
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
