import type { Durability } from '../kv/quorum-write.js';
import { awaitRenewals } from '../kv/renewals.js';
import type { JobState } from '../metadata/format.js';
import { resolveQuorum } from '../metadata/props.js';
import type { Control } from '../metadata/store.js';
import { type Address, addressOf, type BucketId } from '../object/address.js';
import type { Selection } from '../protocol/scan.js';
import { ScanResults } from '../query/context.js';
import { wholeSpan } from '../query/continuation.js';
import { CoverageScan } from '../query/coverage-scan.js';
import type { Planner } from '../query/planner.js';
import { Readiness } from '../query/readiness.js';
import { RequestContext } from '../rpc/request.js';
import { Throttle } from '../runtime/throttle.js';
import { type ByteString, toText } from '../util/bytes.js';
import { type ErrorCode, RingdexError } from '../util/errors.js';
import { beyond, keyOf, type Row } from '../util/span.js';

/** These pass with the outage that caused them. */
const TRANSIENT: readonly ErrorCode[] = ['COVERAGE_INCOMPLETE', 'QUORUM_UNMET', 'TIMEOUT'];
const BATCH_MAX = 256;
const FAILURES_KEPT = 1000;

/** Deals with one key. `isRetry` says that an earlier attempt may have taken effect. */
export type Visit = (
  call: RequestContext,
  address: Address,
  isRetry: boolean,
) => Promise<'changed' | 'matched' | 'passed'>;

export interface WalkOptions {
  /** It is false only for the jobs that make indexes ready. */
  readonly needsReady: boolean;
  /** Runs between reading a batch of keys and visiting them. */
  readonly afterRead?: () => Promise<void>;
  /** Keys that the scan may miss. Each joins the batch that it sorts into, unless that has passed. */
  readonly strays?: Set<ByteString>;
}

/** Takes a job through a selection in key order. No change can move an object in that order, so each is met once. */
export class Walker {
  readonly control: Control;
  readonly state: JobState;
  readonly #planner: Planner;
  readonly #signal: AbortSignal;
  readonly #throttle: Throttle | undefined;
  /** Each is called after every batch. */
  readonly watchers = new Set<() => void>();
  /** Whether some write of the job's has been sent, and has not been acknowledged. */
  hasUnknownWrite = false;
  /** Lets a handle's quota hold the job back. */
  pace: ((count: number, call: RequestContext) => Promise<void>) | undefined;

  constructor(control: Control, planner: Planner, state: JobState, signal: AbortSignal) {
    this.control = control;
    this.state = state;
    this.#planner = planner;
    this.#signal = signal;
    this.#throttle = state.recordsPerSecond ? new Throttle(control.runtime.clock, state.recordsPerSecond) : undefined;
  }

  get isCancelled(): boolean {
    return this.#signal.aborted;
  }

  get durability(): Durability {
    const { w, dw, pw, nVal } = this.control.catalog.settings(this.state.bucket).props;
    // Synced, because the job's place is.
    return {
      w: Math.max(resolveQuorum('w', w, nVal), resolveQuorum('dw', dw, nVal)),
      pw: resolveQuorum('pw', pw, nVal),
      sync: true,
    };
  }

  call(): RequestContext {
    if (this.control.closing) throw new RingdexError('CLOSED', 'the cluster was closed before the job ended');
    const call = new RequestContext(this.control, { signal: this.#signal });
    call.checkAborted();
    return call;
  }

  /** Tries until it works, or fails for a reason that waiting cannot mend. */
  async persist<Result>(work: (call: RequestContext, isRetry: boolean) => Promise<Result>): Promise<Result> {
    for (let isRetry = false; ; ) {
      try {
        return await work(this.call(), isRetry);
      } catch (error) {
        this.hasUnknownWrite ||= error instanceof RingdexError && error.outcome === 'unknown';
        if (!(error instanceof RingdexError) || !TRANSIENT.includes(error.code)) throw error;
        isRetry ||= error.outcome === 'unknown';
        await this.call().pause(this.control.network.attemptMs / 2);
      }
    }
  }

  /** Goes on from the job's cursor, and moves it. */
  async walk(selection: Selection, visit: Visit, { needsReady, afterRead, strays }: WalkOptions): Promise<void> {
    const { state, control } = this;
    const batchMax = Math.min(BATCH_MAX, Math.ceil((state.recordsPerSecond ?? Infinity) / 10));
    let reader: Reader | undefined;
    const readBatch = async (call: RequestContext): Promise<Row[]> => {
      const used = reader ?? this.#open(call, selection, needsReady);
      // A scan that has failed is begun again.
      reader = undefined;
      const rows = await used.next(batchMax);
      reader = used;
      return rows;
    };
    do {
      const read = await this.persist(readBatch);
      await afterRead?.();
      const rows = strays?.size ? withStrays(read, strays, state.cursor, reader!.isDone()) : read;
      if (rows.length === 0) continue;
      await this.call().pause(this.#throttle?.book(rows.length) ?? 0);
      await this.pace?.(rows.length, this.call());
      await this.visitAll(selection.bucket, rows.map(keyOf), visit, rows.at(-1));
      await this.persist(() => control.saver.save());
      for (const watcher of this.watchers) watcher();
    } while (!reader!.isDone());
  }

  #open(call: RequestContext, selection: Selection, needsReady: boolean): Reader {
    const { cursor } = this.state;
    const inquiry = {
      call,
      planner: this.#planner,
      results: new ScanResults(),
      consistency: 'current',
      offset: 0,
      allowPartial: false,
      now: this.control.now(),
    } as const;
    const span = cursor === null ? wholeSpan(selection) : beyond(wholeSpan(selection), cursor);
    const scan = new CoverageScan(
      inquiry,
      { selection, output: 'rows', now: inquiry.now, timeOffset: this.control.time.offsetMs },
      { partitions: selection.partitions, span },
    );
    const readiness = needsReady ? new Readiness(call, selection, false) : undefined;
    return {
      isDone: () => scan.isDone,
      async next(wanted) {
        call.renew();
        await readiness?.wait();
        await awaitRenewals(call, inquiry.now, selection.bucket);
        const rows = await scan.next(wanted);
        readiness?.verify();
        return rows;
      },
    };
  }

  /** The counts and the cursor move together, so a restart that repeats the batch counts it once. */
  async visitAll(bucket: BucketId, keys: readonly ByteString[], visit: Visit, cursor?: Row): Promise<void> {
    const { state } = this;
    const addresses = keys.map((key) => addressOf(bucket, key, this.control.placement.ringSize));
    const results = await Promise.allSettled(
      addresses.map((address) => this.persist((call, isRetry) => visit(call, address, isRetry))),
    );
    const isFatal = (error: unknown): boolean =>
      !(error instanceof RingdexError) || error.code === 'CLOSED' || this.#signal.aborted;
    const fatal = results.find((result) => result.status === 'rejected' && isFatal(result.reason)) as
      | PromiseRejectedResult
      | undefined;
    if (fatal && this.control.closing) throw fatal.reason;
    for (const [at, result] of results.entries()) {
      if (result.status === 'rejected' && !isFatal(result.reason))
        this.#noteFailure(addresses[at]!.key, result.reason as RingdexError);
      if (result.status === 'fulfilled' && result.value !== 'passed') state.matched += 1;
      if (result.status === 'fulfilled' && result.value === 'changed') state.changed += 1;
    }
    if (fatal) throw fatal.reason;
    state.cursor = cursor ?? state.cursor;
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

interface Reader {
  isDone(): boolean;
  next(wanted: number): Promise<Row[]>;
}
