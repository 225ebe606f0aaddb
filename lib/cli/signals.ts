// Ends a command in good order when it is told to stop.
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Catches only the first signal, so that a second ends a slow shutdown at once. Returns a function that stops listening. */
export function onFirstSignal(listener: (name: NodeJS.Signals) => void): () => void {
  const stopListening = (): void => {
    for (const name of SIGNALS) process.off(name, hear);
  };
  const hear = (name: NodeJS.Signals): void => {
    stopListening();
    listener(name);
  };
  for (const name of SIGNALS) process.on(name, hear);
  return stopListening;
}

/**
 * Aborts `work` on SIGINT, SIGTERM or SIGHUP, and waits for it to clean up. The process then ends by that signal, which is how a
 * shell knows to stop its script too.
 */
export async function interruptible<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const controller = new AbortController();
  let caught: NodeJS.Signals | undefined;
  const stopListening = onFirstSignal((name) => {
    caught = name;
    controller.abort();
  });
  try {
    return await work(controller.signal);
  } finally {
    stopListening();
    if (caught) process.kill(process.pid, caught);
  }
}
