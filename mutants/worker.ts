// A worker thread that runs each trial that it is sent. `workerData` is the mutant that is on while the store loads.
import { parentPort, workerData } from 'node:worker_threads';
import type { Outcome, Trial } from './runner.js';

let active = workerData as number | undefined;
let reached: boolean[] = [];
Object.assign(globalThis, {
  isMutant(id: number): boolean {
    reached[id] = true;
    return id === active;
  },
});
const { simulate } = await import('../lib/sim/sim.js');
const reachedOnLoad = reached;

async function run({ seed, mutant }: Trial): Promise<Outcome> {
  [active, reached] = [mutant, [...reachedOnLoad]];
  const beganAt = performance.now();
  const { digest, anomalies } = await simulate({ seed });
  return { digest, tookMs: performance.now() - beganAt, reached, reachedOnLoad, failure: anomalies[0]?.kind };
}

// A run that throws ends the thread, and the runner reports its error.
parentPort!.on('message', (trial: Trial) => void run(trial).then((outcome) => parentPort!.postMessage(outcome, [])));
