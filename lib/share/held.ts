// What the owner holds open for a client between its calls. Each of these has one method that the client may call.
import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Job } from '../jobs/types.js';
import { roughBytes } from '../util/bytes.js';
import { ignoreFailure } from '../util/errors.js';
import { toPlain } from './cloning.js';
import type { Call, JobReport, StreamBatch } from './messages.js';
import type { StandIns } from './replay.js';

export interface Held {
  call(request: Call, args: unknown[], standIns: StandIns): Promise<unknown>;
  release?(): void;
}

const [BATCH_ROWS_MAX, BATCH_BYTES_MAX] = [1024, 1 << 20];
const REPORT_MS = 100;

/** Gives a stream's rows when the client asks, so a client that stalls has had at most one batch read for it. */
export class HeldStream implements Held {
  /** The cursors that `onCaughtUp` has been given, and the rows, that have yet to be sent. */
  readonly #ready: (object | string)[] = [];
  readonly #rows: AsyncGenerator<object, void>;
  #next: Promise<IteratorResult<object, void>> | undefined;
  #wake: (() => void) | undefined;

  constructor(open: (onCaughtUp: (cursor: string) => void) => AsyncGenerator<object, void>) {
    this.#rows = open((cursor) => {
      if (typeof this.#ready.at(-1) === 'string') this.#ready.pop();
      this.#ready.push(cursor);
      this.#wake?.();
    });
  }

  /** Waits for one row, and adds those that follow within the same turn of the event loop. */
  async call(): Promise<StreamBatch> {
    let enough: Promise<void> =
      this.#ready.length > 0 ? setImmediate() : new Promise((resolve) => (this.#wake = resolve));
    for (
      let [bytes, isFirst] = [0, true];
      this.#ready.length < BATCH_ROWS_MAX && bytes < BATCH_BYTES_MAX;
      isFirst = false
    ) {
      const next = (this.#next ??= this.#rows.next());
      // Rows that came before a failure are sent first. The next call meets the failure again.
      const step = await Promise.race([next, enough]).catch((error: unknown) =>
        this.#ready.length > 0 ? undefined : Promise.reject(error),
      );
      if (!step) break;
      this.#next = undefined;
      if (step.done) return { rows: this.#ready.splice(0), isDone: true };
      this.#ready.push(step.value);
      if (isFirst) enough = setImmediate();
      bytes += roughBytes(step.value);
    }
    return { rows: this.#ready.splice(0), isDone: false };
  }

  release(): void {
    this.#rows.return().catch(ignoreFailure);
  }
}

export class HeldJob implements Held {
  readonly #ending: Promise<unknown>;
  readonly #ended = new AbortController();
  #end: Omit<JobReport, 'progress'> | undefined;

  constructor(private readonly job: Job) {
    this.#ending = job.done
      .then(
        (result) => (this.#end = { result }),
        (error: unknown) => (this.#end = { error: toPlain(error) }),
      )
      .then(() => this.#ended.abort());
  }

  /** Cancels the job if asked to, and otherwise waits a little for its end. */
  async call({ method }: Call): Promise<JobReport> {
    if (method === 'cancel') await this.job.cancel().then(() => this.#ending);
    else await setTimeout(REPORT_MS, undefined, { ref: false, signal: this.#ended.signal }).catch(() => {});
    return { ...this.#end, progress: this.job.progress() };
  }
}
