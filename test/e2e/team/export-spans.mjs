import { appendFileSync } from "node:fs";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

const exporter = {
  export(spans, done) {
    for (const span of spans) {
      const { name, attributes, parentSpanContext, status } = span;
      const line = { name, attributes, ...span.spanContext(), parentId: parentSpanContext?.spanId };
      appendFileSync(process.env.SPANS_FILE, `${JSON.stringify({ ...line, isError: status.code === 2 })}\n`);
    }
    done({ code: 0 });
  },
  shutdown: async () => {},
};

// The batch is held for so long that only the gateway's exit sends it.
const processor = new BatchSpanProcessor(exporter, { scheduledDelayMillis: 600_000 });
new NodeTracerProvider({ spanProcessors: [processor] }).register();
