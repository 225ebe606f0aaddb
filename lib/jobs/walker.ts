import { keyOf, type Row } from '../index/term.js';
import { type Durability, durabilityOf } from '../kv/quorum.js';
import type { Catalog } from '../metadata/catalog.js';
import type { JobState } from '../metadata/format.js';
import type { Placement } from '../metadata/placement.js';
import type { MetadataStore } from '../metadata/store.js';
import type { Address, BucketId } from '../object/address.js';
import type { Selection } from '../protocol/scan.js';
import type { QueryCursor } from '../query/cursor.js';
import type { QueryExecutor } from '../query/executor.js';
import type { SharedQuota } from '../rpc/quota.js';
import type { RequestContext, Requests } from '../rpc/request.js';
import type { Clock } from '../runtime/runtime.js';
import { Throttle } from '../runtime/throttle.js';
import { type ByteString, toText } from '../util/bytes.js';
import { assert, isTransient, RingdexError } from '../util/errors.js';
import { reasonsOf } from '../util/mutex.js';
import type { Shutdown } from '../util/signal.js';

/** How many keys are visited at once. A batch has this many, unless the walk is in bulk. */
const VISITS_MAX = 256;
/** A batch of a bulk walk aims to take this long, so that progress shows. */
const [BULK_BATCH_MAX, BULK_BATCH_MS] = [4096, 200];
const FAILURES_KEPT = 1000;

/** Deals with one key. `isRetry` says that an earlier attempt may have taken effect. */
export type Visit = (request: RequestContext, address: Address, isRetry: boolean) => Promise<Visited>;
type Visited = 'changed' | 'matched' | 'passed';

export interface WalkOptions {
  /** It is true for the jobs that make indexes ready, and so must not wait for that. */
  readonly ignoresDeclarations: boolean;
  /** Runs between reading a batch of keys and visiting them. */
  readonly afterRead?: () => Promise<void>;
  /** Keys that the scan may miss. Each joins the batch that it sorts into, unless that has passed. */
  readonly strays?: Set<ByteString>;
  /** The visits to one partition share their messages, so large batches pay. */
  readonly isBulk?: boolean;
}

export interface WalkerDeps {
  readonly clock: Clock;
  readonly shutdown: Shutdown;
  readonly requests: Requests;
  readonly catalog: Catalog;
  readonly placement: Pick<Placement, 'addressOf'>;
  readonly metadataStore: Pick<MetadataStore, 'save'>;
  readonly executor: QueryExecutor;
}

/** Takes a job through a selection in key order. No change can move an object in that order, so each is met once. */
export class Walker {
  readonly #throttle: Throttle | undefined;
  readonly #watchers = new Set<() => void>();
  /** Whether some write of the job's has been sent, and has not been acknowledged. */
  hasUnknownWrite = false;

  constructor(
    private readonly deps: WalkerDeps,
    readonly state: JobState,
    private readonly signal: AbortSignal,
    private readonly quota: SharedQuota | undefined,
  ) {
    this.#throttle = state.recordsPerSecond ? new Throttle(deps.clock, state.recordsPerSecond) : undefined;
  }

  get isWatched(): boolean {
    return this.#watchers.size > 0;
  }

  /** Has `watcher` called after each batch, until the returned function is. */
  watch(watcher: () => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** A job's writes are always fsynced, because its cursor is. */
  get durability(): Durability {
    return durabilityOf(this.deps.catalog.settings(this.state.bucket).props, true);
  }

  /** Begins a request of the job's. It throws if the job has been cancelled, or the cluster is closing. */
  request(): RequestContext {
    const request = this.deps.requests.begin({ signal: this.signal });
    request.checkOpen('the cluster was closed before the job ended');
    request.checkAborted();
    return request;
  }

  /** Goes on from the job's cursor, and saves it after each batch. */
  async walk(selection: Selection, visit: Visit, how: WalkOptions): Promise<void> {
    const { ignoresDeclarations, afterRead, strays, isBulk } = how;
    const { clock, executor, metadataStore } = this.deps;
    const { state } = this;
    const pacedMax = Math.ceil((state.recordsPerSecond ?? Infinity) / 10);
    let batchMax = VISITS_MAX;
    const options = { consistency: 'current', planOffset: 0 } as const;
    let query: QueryCursor | undefined;
    const readBatch = async (request: RequestContext): Promise<Row[]> => {
      const used =
        query ?? executor.open(request, selection, options, { ignoresDeclarations, after: state.cursor ?? undefined });
      // A query that fails is opened again.
      query = undefined;
      used.request.renew();
      const rows = await used.next(Math.min(batchMax, pacedMax));
      query = used;
      return rows;
    };
    do {
      const read = await this.#retry(readBatch);
      await afterRead?.();
      const rows = strays?.size ? withStrays(read, strays, state.cursor, query!.isDone) : read;
      if (rows.length === 0) continue;
      await this.request().pause(this.#throttle?.book(rows.length) ?? 0);
      await this.quota?.spend('writes', rows.length, this.request());
      const startedAt = clock.elapsed();
      await this.visitAll(selection.bucket, rows.map(keyOf), visit, rows.at(-1));
      if (isBulk) batchMax = nextBatchSize(rows.length, clock.elapsed() - startedAt);
      await this.#retry(() => metadataStore.save());
      for (const watcher of this.#watchers) watcher();
    } while (!query!.isDone);
  }

  /** The counts and the cursor move together, so a restart that repeats the batch counts it once. */
  async visitAll(bucket: BucketId, keys: readonly ByteString[], visit: Visit, cursor?: Row): Promise<void> {
    const { placement, shutdown } = this.deps;
    const { state } = this;
    assert(cursor === undefined || cursor > (state.cursor ?? ''), "a job's cursor only moves forward");
    const results = await this.#visitEach(
      keys.map((key) => placement.addressOf(bucket, key)),
      visit,
    );
    const isFatal = (error: unknown): boolean =>
      !(error instanceof RingdexError) || error.code === 'CLOSED' || this.signal.aborted;
    const fatal = reasonsOf(results).find(isFatal);
    if (fatal && shutdown.hasBegun) throw fatal;
    for (const [at, result] of results.entries()) {
      if (result.status === 'rejected' && !isFatal(result.reason))
        this.#noteFailure(keys[at]!, result.reason as RingdexError);
      if (result.status === 'fulfilled' && result.value !== 'passed') state.matched += 1;
      if (result.status === 'fulfilled' && result.value === 'changed') state.changed += 1;
    }
    if (fatal) throw fatal;
    state.cursor = cursor ?? state.cursor;
  }

  /** Resolves to the results in the order of the addresses. A large batch goes by partition, so that writes can share messages. */
  async #visitEach(addresses: readonly Address[], visit: Visit): Promise<PromiseSettledResult<Visited>[]> {
    const results: PromiseSettledResult<Visited>[] = Array.from({ length: addresses.length });
    const order = [...addresses.entries()];
    if (order.length > VISITS_MAX) order.sort(([, one], [, other]) => one.partition - other.partition);
    const waiting = order.values();
    const work = async (): Promise<void> => {
      for (const [at, address] of waiting) {
        try {
          results[at] = {
            status: 'fulfilled',
            value: await this.#retry((request, isRetry) => visit(request, address, isRetry)),
          };
        } catch (reason) {
          results[at] = { status: 'rejected', reason };
        }
      }
    };
    await Promise.all(Array.from({ length: Math.min(VISITS_MAX, order.length) }, work));
    return results;
  }

  /** Tries until the work succeeds, or fails for a reason that waiting cannot cure. */
  async #retry<Result>(work: (request: RequestContext, isRetry: boolean) => Promise<Result>): Promise<Result> {
    for (let isRetry = false; ; ) {
      try {
        return await work(this.request(), isRetry);
      } catch (error) {
        this.hasUnknownWrite ||= error instanceof RingdexError && error.outcome === 'unknown';
        if (!isTransient(error)) throw error;
        isRetry ||= error.outcome === 'unknown';
        const request = this.request();
        await request.pause(request.timeoutMs / 20);
      }
    }
  }

  #noteFailure(key: ByteString, { code, message, holder }: RingdexError): void {
    const { state } = this;
    state.matched += 1;
    state.failed += 1;
    state.firstFailure ??= { code, message };
    for (const one of [holder, toText(key)]) {
      if (typeof one === 'string' && state.failedKeys.length < FAILURES_KEPT && !state.failedKeys.includes(one))
        state.failedKeys.push(one);
    }
  }
}

/** How many keys a bulk walk takes next, after `count` of them took `ms`. */
function nextBatchSize(count: number, ms: number): number {
  return Math.max(VISITS_MAX, Math.min(BULK_BATCH_MAX, 4 * count, Math.floor((count * BULK_BATCH_MS) / ms)));
}

/** Takes out of `strays` those up to the batch's last row, or all if it is the last batch. */
function withStrays(batch: readonly Row[], strays: Set<ByteString>, cursor: Row | null, isLast: boolean): Row[] {
  const rows = new Set(batch);
  for (const key of strays) {
    const row = `\0${key}`;
    if (!isLast && row > (batch.at(-1) ?? '')) continue;
    strays.delete(key);
    if (row > (cursor ?? '')) rows.add(row);
  }
  return [...rows].sort();
}
