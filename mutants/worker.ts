// A worker thread that runs each seed that it is sent. `workerData` is the number of the one mutant that is on, if any.
import { parentPort, workerData } from 'node:worker_threads';
import type { Outcome } from './runner.js';

let reached = new Set<number>();
Object.assign(globalThis, {
  isMutant(id: number): boolean {
    reached.add(id);
    return id === workerData;
  },
});
const { simulate } = await import('../lib/sim/sim.js');
const reachedOnLoad = reached;

async function run(seed: number): Promise<Outcome> {
  reached = new Set(reachedOnLoad);
  const { digest, anomalies } = await simulate({ seed });
  return { digest, reached, failure: anomalies[0]?.kind };
}

// A run that throws ends the thread, and the runner reports its error.
parentPort!.on('message', (seed: number) => void run(seed).then((outcome) => parentPort!.postMessage(outcome, [])));
