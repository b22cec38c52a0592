// `npm run bench -- --help` lists the gateway's measures. The ZIM server's benchmark reads its own arguments.
await import(process.argv[2] === "zim" ? "./zim.mjs" : "./command.mjs");
