import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

export interface Outcome {
  readonly digest?: string;
  readonly reached?: ReadonlySet<number>;
  /** The first anomaly's kind, or how the run broke down. */
  readonly failure: string | undefined;
}

const HANG_MS = 60_000;

/** Runs seeds one at a time on a thread of its own, with one mutant switched on or none. */
export class Runner {
  readonly #bundle: string;
  readonly #mutant: number | undefined;
  #worker: Worker | undefined;

  constructor(bundle: string, mutant?: number) {
    this.#bundle = bundle;
    this.#mutant = mutant;
  }

  async run(seed: number): Promise<Outcome> {
    const resourceLimits = { maxOldGenerationSizeMb: 1024 };
    // An error that comes between runs must not end the main thread.
    this.#worker ??= new Worker(this.#bundle, { workerData: this.#mutant, execArgv: [], resourceLimits }).on(
      'error',
      () => {},
    );
    const signal = AbortSignal.timeout(HANG_MS);
    this.#worker.postMessage(seed, []);
    try {
      return ((await once(this.#worker, 'message', { signal })) as [Outcome])[0];
    } catch (error) {
      await this.close();
      return { failure: signal.aborted ? 'hangs' : `throws ${String(error).split('\n')[0]}` };
    }
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
    this.#worker = undefined;
  }
}
