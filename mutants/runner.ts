import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

export interface Trial {
  readonly seed: number;
  /** The number of the one mutant that is on, if any. */
  readonly mutant?: number;
}

export interface Outcome {
  readonly digest?: string;
  readonly tookMs?: number;
  /** By number, the mutants whose code ran, and those whose code ran while the store was loaded. */
  readonly reached?: readonly boolean[];
  readonly reachedOnLoad?: readonly boolean[];
  /** The first anomaly's kind, or how the run broke down. */
  readonly failure: string | undefined;
}

/** Runs trials one at a time on a thread of its own. It keeps the thread, since a new one is slow for its first seeds. */
export class Runner {
  readonly #bundle: string;
  #worker: Worker | undefined;

  constructor(bundle: string) {
    this.#bundle = bundle;
  }

  get isWarm(): boolean {
    return this.#worker !== undefined;
  }

  async run(trial: Trial, hangMs = 300_000): Promise<Outcome> {
    const resourceLimits = { maxOldGenerationSizeMb: 512, maxYoungGenerationSizeMb: 96 };
    // Without its addon, msgpackr makes the store take a path of its own, which is thereby measured too.
    const env = { MSGPACKR_NATIVE_ACCELERATION_DISABLED: 'true' };
    // An error that comes between runs must not end the main thread.
    this.#worker ??= new Worker(this.#bundle, { workerData: trial.mutant, execArgv: [], env, resourceLimits }).on(
      'error',
      () => {},
    );
    const signal = AbortSignal.timeout(Math.ceil(hangMs));
    this.#worker.postMessage(trial, []);
    try {
      return ((await once(this.#worker, 'message', { signal })) as [Outcome])[0];
    } catch (error) {
      await this.reset();
      return { failure: signal.aborted ? 'hangs' : `throws ${String(error).split('\n')[0]}` };
    }
  }

  /** Ends the thread. The next trial, if there is one, loads the store anew. */
  async reset(): Promise<void> {
    await this.#worker?.terminate();
    this.#worker = undefined;
  }
}
