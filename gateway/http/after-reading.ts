let waiting: (() => void)[] = [];

function runWaiting(): void {
  const tasks = waiting;
  waiting = [];
  for (const task of tasks) task();
}

/**
 * Runs the task once this turn of the event loop has read every socket, in order with the others. Back to back,
 * requests find their code in the processor's cache, and go to their server or to Redis in one write.
 */
export function afterReading(task: () => void): void {
  if (waiting.push(task) === 1) setImmediate(runWaiting);
}
