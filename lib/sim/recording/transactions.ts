// Records each run of a transaction's function as a `transaction` entry, with ordinary gets and writes as its parts.
import type { Bucket } from '../../api/bucket-types.js';
import type { Cluster } from '../../api/cluster-types.js';
import type { Transaction, TransactionOptions } from '../../api/transaction-types.js';
import { RingdexError } from '../../util/errors.js';
import type { RecordedPut, RecordedTransaction } from '../history.js';
import { outcomeOf } from './bucket.js';
import { codeOf, type HistoryRecorder, type Writable } from './recorder.js';
import { RunParts } from './run-parts.js';

type Work = (tx: Transaction) => unknown;

/** Returns a `transaction` method that puts its runs into the history. */
export function recordTransactions(
  cluster: Cluster,
  recorder: HistoryRecorder,
): (work: Work, options?: TransactionOptions) => Promise<unknown> {
  return async (work, options) => {
    if (typeof work !== 'function') return cluster.transaction(work, options);
    let run = new RecordedRun(recorder);
    const recorded: Work = (tx) => {
      if (run.hasPlayed) {
        run.end('not-applied');
        run = new RecordedRun(recorder);
      }
      return run.play(work, tx);
    };
    try {
      const result = await cluster.transaction(recorded, options);
      run.end('acknowledged');
      return result;
    } catch (error) {
      // An error of the function's own is no failure of the store.
      run.end(
        run.hasWritten ? outcomeOf(error) : 'not-applied',
        error instanceof RingdexError ? codeOf(error) : undefined,
      );
      throw error;
    }
  };
}

class RecordedRun {
  readonly #call: Writable<RecordedTransaction>;
  readonly #parts: RunParts;
  #writes: Writable<RecordedPut>[] = [];
  #hasEnded = false;
  hasPlayed = false;

  constructor(private readonly recorder: HistoryRecorder) {
    // A run that is cut off while its function is still running has written nothing.
    this.#call = recorder.begin<RecordedTransaction>({ kind: 'transaction', bucket: '', outcome: 'not-applied' });
    this.#parts = new RunParts(recorder, this.#call);
  }

  get hasWritten(): boolean {
    return this.#writes.length > 0;
  }

  async play(work: Work, tx: Transaction): Promise<unknown> {
    this.hasPlayed = true;
    const use = (bucket: Bucket): unknown => this.#parts.watch(bucket, tx.use(bucket));
    const result = await work({ use } as Transaction);
    // Calls that the function has not awaited are part of the commit too.
    void this.#parts.allSucceed().then((succeeded) => {
      if (!succeeded || this.#hasEnded) return;
      this.#writes = this.#parts.beginWrites();
      if (this.hasWritten) this.#call.outcome = 'unknown';
    });
    return result;
  }

  end(outcome: RecordedTransaction['outcome'], error?: string): void {
    this.#hasEnded = true;
    // The code of a refused commit would read as the refusal of each write's own condition.
    const ending = { outcome, error: error === 'CONDITION_FAILED' ? undefined : error };
    for (const write of this.#writes) this.recorder.end<RecordedPut>(write, ending);
    this.recorder.end<RecordedTransaction>(this.#call, { outcome, error });
  }
}
