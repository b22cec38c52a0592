// The bare relay in front of an HTTP server, through undici's cheapest interface.
import { Pool } from "undici";
import { serve } from "./serve.mjs";

const { origin, pathname } = new URL(process.argv[2]);
const pool = new Pool(origin);
const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };

serve((body, answer) => {
  const chunks = [];
  pool.dispatch(
    { path: pathname, method: "POST", headers, body: JSON.stringify(JSON.parse(body)) },
    {
      onConnect() {},
      onHeaders: () => true,
      onData: (chunk) => chunks.push(chunk) > 0,
      onComplete: () => answer(chunks.length > 0 ? JSON.stringify(JSON.parse(Buffer.concat(chunks))) : undefined),
      onError(error) {
        throw error;
      },
    },
  );
});
