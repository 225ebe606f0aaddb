// The calls on many objects, `getMany` and `putMany`, keep a bounded number of gets or writes under way.

import type { Clock } from '../runtime/runtime.js';
import { messageOf, RingdexError, show, throwIfInvariant, withOutcome } from '../util/errors.js';
import { abortError, abortListeners, Signal } from '../util/signal.js';

type Key = string | Uint8Array;
type Written = { readonly written: number; readonly failed?: number };

/** How many gets of one call are under way at once. */
export const GETS_AT_ONCE = { concurrency: 128 };
const PUTS_AT_ONCE = 256;
/** More would only wait their turn, and taking them in would use up the time of the first. */
const PUTS_AT_ONCE_MAX = 1024;
const PUT_BYTES_AT_ONCE = 16 << 20;

/** A write that has been started, and the memory that it holds. */
export interface StartedWrite {
  readonly done: Promise<unknown>;
  readonly bytes: number;
}

export interface BulkOptions {
  readonly concurrency?: number | undefined;
  readonly onProgress?: ((progress: Written) => void) | undefined;
  /** With this, the call goes on past an item that was not applied. */
  readonly onError?: ((error: RingdexError, item: never) => unknown) | undefined;
  /** These end a wait for the next item. The writes themselves must heed them too. */
  readonly signal?: AbortSignal | undefined;
  readonly shutdown?: Signal;
  /** Without one, even a call that has failed waits for the item that it had asked for. */
  readonly clock?: Clock;
  /** The items can be listed again, so one that was taken and never tried need not be reported as failed. */
  readonly isRepeatable?: boolean;
}

interface Failure {
  readonly error: unknown;
  readonly key?: Key | undefined;
}

/** Starts a write for each item, in order, until one fails. It settles only once none is under way. */
export function writeAll<Item extends { readonly key: Key }>(
  items: Iterable<Item> | AsyncIterable<Item>,
  start: (item: Item) => StartedWrite,
  options: BulkOptions,
): Promise<Written> {
  return new Feed(start, options).run(items);
}

class Feed<Item extends { readonly key: Key }> {
  readonly #failures: Failure[] = [];
  readonly #changes = new Signal();
  #written = 0;
  #failed = 0;
  #running = 0;
  #runningBytes = 0;
  #source: 'asked' | 'resting' | 'ended' = 'asked';
  /** Why not to wait for the source, if no write has failed to say so. */
  #interruption: RingdexError | undefined;

  constructor(
    private readonly start: (item: Item) => StartedWrite,
    private readonly options: BulkOptions,
  ) {}

  async run(items: Iterable<Item> | AsyncIterable<Item>): Promise<Written> {
    const { clock } = this.options;
    const unwatch = this.#watch();
    void this.#pull(items);
    while (this.#running > 0 || this.#source !== 'ended') {
      if (!clock || !this.#isStalled) await this.#change();
      // An item that is at hand must still be accounted for.
      else if (await clock.yield().then(() => this.#isStalled)) break;
    }
    unwatch();
    if (this.#source !== 'ended' && this.#failures.length === 0) this.#failures.push({ error: this.#interruption });
    throwIfInvariant(this.#failures.map(({ error }) => error));
    if (this.#failures.length > 0) throw bulkError(this.#failures, this.#written);
    return this.#counts;
  }

  get #counts(): Written {
    return { written: this.#written, ...(this.options.onError && { failed: this.#failed }) };
  }

  /** Whether all that is left is to wait for an item that will not be written. */
  get #isStalled(): boolean {
    return this.#running === 0 && this.#source === 'asked' && Boolean(this.#failures[0] ?? this.#interruption);
  }

  get #isFull(): boolean {
    const { concurrency = PUTS_AT_ONCE } = this.options;
    return this.#running >= Math.min(concurrency, PUTS_AT_ONCE_MAX) || this.#runningBytes > PUT_BYTES_AT_ONCE;
  }

  #change(): Promise<void> {
    return new Promise((resolve) => this.#changes.once(resolve));
  }

  /** Returns what ends the watch. */
  #watch(): () => void {
    const { signal, shutdown } = this.options;
    const interrupt = (error: RingdexError): void => {
      this.#interruption ??= error;
      this.#changes.notify();
    };
    const onAbort = (): void => interrupt(abortError(signal));
    const listeners = signal && abortListeners(signal).add(onAbort);
    if (signal?.aborted) onAbort();
    const unsubscribe = shutdown?.once(() => interrupt(new RingdexError('CLOSED', 'the cluster is closed')));
    return () => {
      listeners?.delete(onAbort);
      unsubscribe?.();
    };
  }

  async #pull(items: Iterable<Item> | AsyncIterable<Item>): Promise<void> {
    const failures = this.#failures;
    try {
      for await (const item of items) {
        this.#source = 'resting';
        if (!failures[0]) void this.#write(item);
        else if (!this.options.isRepeatable) failures.push({ error: undefined, key: item?.key });
        while (failures.length === 0 && this.#isFull) await this.#change();
        if (failures.length > 0) break;
        this.#source = 'asked';
        if (this.#interruption) this.#changes.notify();
      }
    } catch (error) {
      failures.push({ error });
    }
    this.#source = 'ended';
    this.#changes.notify();
  }

  async #write(item: Item): Promise<void> {
    let [bytes, isStored] = [0, false];
    let key: Key | undefined;
    this.#running += 1;
    try {
      key = item?.key;
      const started = this.start(item);
      this.#runningBytes += bytes = started.bytes;
      await started.done;
      [key, isStored] = [undefined, true];
      this.#written += 1;
      const { onProgress } = this.options;
      onProgress?.(this.#counts);
    } catch (error) {
      if (isStored || !this.#canSkip(error)) this.#failures.push({ error, key });
      else await this.#skip(error, item);
    }
    this.#running -= 1;
    this.#runningBytes -= bytes;
    this.#changes.notify();
  }

  /** An item that may yet be stored cannot be called failed, and after an abort or a close every other would fail too. */
  #canSkip(error: unknown): error is RingdexError {
    if (!this.options.onError || !(error instanceof RingdexError)) return false;
    return error.outcome !== 'unknown' && error.code !== 'ABORTED' && error.code !== 'CLOSED';
  }

  async #skip(error: RingdexError, item: Item): Promise<void> {
    this.#failed += 1;
    try {
      await this.options.onError!(withOutcome(error, false) as RingdexError, item as never);
    } catch (thrown) {
      this.#failures.push({ error: thrown, key: item?.key });
    }
  }
}

function bulkError(failures: readonly Failure[], written: number): RingdexError {
  const { error: cause, key } = failures[0]!;
  const known = cause instanceof RingdexError ? cause : undefined;
  const where = key === undefined ? '' : ` at key ${show(String(key))}`;
  const message = `putMany stopped${where}, with ${written} written: ${messageOf(cause)}`;
  const unknown = failures.filter(({ error }) => error instanceof RingdexError && error.outcome === 'unknown');
  const error = new RingdexError(known?.code ?? 'ABORTED', message, {
    cause,
    outcome: written > 0 || unknown.length > 0 ? 'unknown' : 'not-applied',
  });
  if (known?.partitions) error.partitions = known.partitions;
  if (known?.holder !== undefined) error.holder = known.holder;
  return Object.assign(error, {
    written,
    failedKeys: keysOf(failures),
    unknownKeys: keysOf(unknown),
  });
}

function keysOf(failures: readonly Failure[]): Key[] {
  return failures.flatMap(({ key }) => (key === undefined ? [] : [key]));
}
