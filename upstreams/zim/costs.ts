type Arguments = Readonly<Record<string, unknown>>;

/** What each tool takes from a rate limit unless the policy says otherwise. They are OpenZIM MCP's; the rest cost 1. */
export const zimCosts = [
  { tool: "zim_search", cost: ({ mode }: Arguments) => (mode === "suggest" ? 1 : 2) },
  { tool: "zim_links", cost: ({ direction }: Arguments) => (direction === "inbound" ? 1 : 2) },
  { tool: "zim_get", cost: ({ binary }: Arguments) => (binary ? 3 : 1), perItem: "entry_paths" },
];
