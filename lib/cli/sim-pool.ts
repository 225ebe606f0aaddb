import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { SimulateOptions } from '../sim/sim.js';
import type { Totals } from './sim-totals.js';

/** How many runs each worker may be given ahead of the oldest unfinished one. */
const RUNS_AHEAD = 16;

/** Yields each run's totals in the order of the runs, or undefined for a run that threw. */
export async function* runOnWorkers(
  runs: number,
  jobs: number,
  optionsAt: (index: number) => SimulateOptions,
): AsyncGenerator<Totals | undefined> {
  const workers = Array.from({ length: jobs }, () => new Worker(new URL('./sim-worker.js', import.meta.url)));
  const idle = [...workers];
  const waiting: ((worker: Worker) => void)[] = [];
  const ask = async (options: SimulateOptions): Promise<Totals | undefined> => {
    const worker = idle.pop() ?? (await new Promise<Worker>((resolve) => waiting.push(resolve)));
    worker.postMessage(options, []);
    const [totals] = (await once(worker, 'message')) as [Totals | undefined];
    const next = waiting.shift();
    if (next) next(worker);
    else idle.push(worker);
    return totals;
  };
  const pending: Promise<Totals | undefined>[] = [];
  try {
    for (let done = 0; done < runs; done++) {
      while (pending.length < Math.min(jobs * RUNS_AHEAD, runs - done)) {
        const answer = ask(optionsAt(done + pending.length));
        // A worker's crash is thrown below, when its run's turn comes.
        answer.catch(() => {});
        pending.push(answer);
      }
      yield await pending.shift();
    }
  } finally {
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
}
