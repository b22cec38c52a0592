# The policy of the image and of the compose file. MODEGATE_AUTH_TOKEN admits one caller, who has every mode.
# Add `auth.tokens` or `auth.oidc` for the rest of the team.
server:
  publicUrl: ${PUBLIC_URL:-http://localhost:8787}

mcpServers:
  wiki:
    type: zim
    directories: ["${ARCHIVES:-/archives}"]

customModes:
  - slug: research
    name: Research
    allowedMcpServers: [wiki]

tests:
  - { mode: research, call: wiki/zim_query, expect: allow }
