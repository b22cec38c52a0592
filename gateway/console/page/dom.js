// Text from servers and clients reaches the page through `append` alone, so it is never read as markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat().filter((child) => child || child === 0);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

/** A function among the attributes is a listener. Empty children are left out. */
export const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves the page alone if nothing has changed, and otherwise keeps the keyboard's place by its id. */
export function show(container, ...children) {
  const draft = container.cloneNode();
  draft.append(...present(children));
  if (draft.isEqualNode(container)) return;
  const focused = container.contains(document.activeElement) && document.activeElement.id;
  container.replaceChildren(...draft.childNodes);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

/** Keeps the choice, if it is still on offer. */
export function showOptions(select, options) {
  const chosen = select.value;
  show(
    select,
    options.map(([value, label = value]) => element("option", { value }, label)),
  );
  const index = options.findIndex(([value]) => value === chosen);
  select.selectedIndex = Math.max(index, 0);
}

export function table(headings, rows, foot) {
  const head = headings.map((heading) => element("th", { scope: "col" }, heading));
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, head)),
    element("tbody", {}, rows),
    foot && element("tfoot", {}, foot),
  );
}

export const badge = (tone, text) => element("span", { class: `badge ${tone}` }, text);
export const quiet = (...children) => element("span", { class: "quiet" }, ...children);
export const place = ({ file, line }) => file && element("code", { class: "place" }, `${file}:${line}`);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const modeLabel = (slug) => (slug === "*" ? "(all)" : slug);
