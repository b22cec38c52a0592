mcpServers:
  sample:
    type: zim
    directories: [/app/dist/upstreams/zim/sample/archive]
