import { ask } from "./api.js";
import { byId, element, modeLabel, show, showOptions } from "./dom.js";

const form = byId("connect");
const { client, mode } = form.elements;

export function showConnect({ modes }) {
  showOptions(
    mode,
    modes.map(({ slug }) => [slug, modeLabel(slug)]),
  );
  showSnippet();
}

async function showSnippet() {
  const slug = mode.value;
  const snippets = await ask(`snippets?${new URLSearchParams({ mode: slug })}`).catch(() => undefined);
  if (!snippets || slug !== mode.value) return;
  showOptions(
    client,
    snippets.map((snippet) => [snippet.client]),
  );
  const { lead, text, advice } = snippets[client.selectedIndex];
  const code = element("pre", {}, text);
  // Only a secure context has a clipboard. Selecting the text works anywhere.
  const copy = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(text).catch(() => {});
  };
  show(
    byId("snippet"),
    element("div", { class: "heading" }, lead, element("button", { id: "copy", type: "button", click: copy }, "Copy")),
    code,
    advice && element("p", {}, advice),
  );
}

form.addEventListener("change", showSnippet);
