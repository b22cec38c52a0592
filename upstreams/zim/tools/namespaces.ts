export const namespaceDescriptions = new Map(
  Object.entries({
    C: "Content",
    M: "Metadata",
    W: "Well-known entries",
    X: "Search indexes and listings",
    A: "Articles",
    I: "Images and files",
    B: "Article metadata",
    J: "Image descriptions",
    U: "Categories",
    V: "Category members",
    Z: "Search indexes",
    "-": "Styles and scripts",
  }),
);

const aliases = new Map(
  Object.entries({ content: "C", metadata: "M", wellknown: "W", "well-known": "W", search: "X", index: "X" }),
);

/** Undefined if no archive has such a namespace. */
export function namespaceLetter(name: string): string | undefined {
  const letter = aliases.get(name.trim().toLowerCase()) ?? name.trim().toUpperCase();
  return namespaceDescriptions.has(letter) ? letter : undefined;
}
