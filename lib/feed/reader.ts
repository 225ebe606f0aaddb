import { keyOf, type Row } from '../index/term.js';
import type { Getter } from '../kv/get.js';
import { ONE_CURRENT } from '../kv/read.js';
import { latestVersionIn, resumedAfter } from '../metadata/lineage.js';
import type { MetadataStore } from '../metadata/store.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address, BucketId } from '../object/address.js';
import { CHANGES_FIELD, type FeedSettings, isExpiredRow, numberTerm, parseChangeRow } from '../object/feed-mark.js';
import { byWallClock, type MaybeObject, type SeqNo } from '../object/record.js';
import type { SharedQuota } from '../rpc/quota.js';
import type { RequestContext } from '../rpc/request.js';
import { AFTER, type ByteString } from '../util/bytes.js';
import { invalidArgument, isTransient } from '../util/errors.js';
import type { Shutdown } from '../util/signal.js';
import { checkRetained, decodeCursor, encodeCursor, type Position, unusable } from './cursor.js';
import type { FeedJobs } from './jobs.js';
import { FeedSource, type FeedSourceDeps } from './source.js';
import { type FeedRow, Tail } from './tail.js';

export interface FeedReaderDeps extends FeedSourceDeps {
  readonly clusterId: string;
  readonly shutdown: Shutdown;
  readonly time: ClusterTime;
  readonly metadataStore: Pick<MetadataStore, 'hasPassed' | 'live' | 'savedVersion'>;
  readonly getter: Getter;
  readonly feedJobs: Pick<FeedJobs, 'awaitFilled'>;
}

export interface FeedRequest {
  readonly bucket: BucketId;
  readonly since: unknown;
  readonly isLive: boolean;
  readonly wantsObjects: boolean;
  /** Whether to wait out an outage, and not to fail. */
  readonly isPatient: boolean;
  readonly quota: SharedQuota | undefined;
}

/** One key's latest state. Its expiries are by the wall clock. */
export interface FeedChange {
  readonly key: ByteString;
  readonly isDeleted: boolean;
  readonly object: MaybeObject;
  readonly cursor: string;
}

export type Batch = readonly FeedChange[] | 'caught up';

/** How many keys that have moved are fetched at once. */
const GETS_AT_ONCE = 16;

/**
 * One call of `changes`. Each pass reads the stored changes up to the moment when it began. A live reader then takes new
 * ones from the writes themselves, and begins another pass only if it falls far behind or a write fails.
 */
export class FeedReader {
  readonly #scope: string;
  readonly #since: SeqNo;
  readonly #losses: number;
  readonly #hasCursor: boolean;
  #position: Position;
  #release: (() => void) | undefined;

  /** Throws if the bucket has no feed, or the cursor is of no use. */
  constructor(
    private readonly deps: FeedReaderDeps,
    private readonly request: RequestContext,
    private readonly asked: FeedRequest,
  ) {
    const { clusterId, metadataStore } = deps;
    this.#scope = clusterId + asked.bucket;
    const { since } = this.#feed;
    const cursor =
      asked.since === undefined || asked.since === null ? undefined : decodeCursor(this.#scope, asked.since);
    if (cursor && !metadataStore.hasPassed(cursor, cursor.seenUpTo))
      throw unusable('is from a later state than the backup that this cluster was restored from');
    this.#since = cursor?.since ?? since;
    this.#hasCursor = cursor !== undefined;
    this.#losses = cursor?.losses ?? metadataStore.live.lossesAccepted;
    // After a crash the cluster's time may have resumed from before the cursor's, and later changes have such times.
    const resumedAt = cursor ? resumedAfter(metadataStore.savedVersion, cursor) : Infinity;
    this.#position = cursor ? { ...cursor, time: Math.min(cursor.time, resumedAt) } : this.#start;
    this.#checkRetained();
  }

  /** A batch is `'caught up'` when the reader has caught up, and again after each long silence. */
  async *batches(): AsyncGenerator<Batch, void> {
    const { request, asked } = this;
    await this.deps.feedJobs.awaitFilled(request, asked.bucket);
    // The fill may have outlasted the retention.
    if (!this.#hasCursor) this.#position = this.#start;
    do {
      try {
        yield* this.#pass();
      } catch (error) {
        if (!asked.isPatient || !isTransient(error)) throw error;
        await request.pause(request.timeoutMs / 20);
      } finally {
        this.release();
      }
      request.renew();
    } while (asked.isLive);
  }

  /** Lets go of what a pass holds. Call it if the batches are dropped before their end. */
  release(): void {
    this.#release?.();
    this.#release = undefined;
  }

  /** The cursor of a reader that has been given every change so far. */
  get cursor(): string {
    return this.#cursorAt(this.#position);
  }

  get #start(): Position {
    return { from: numberTerm(this.#since), time: this.deps.time.now(), startedAt: this.deps.sequencer.next };
  }

  get #feed(): FeedSettings {
    const { feed } = this.deps.catalog.settings(this.asked.bucket);
    if (!feed) throw invalidArgument('the bucket has no change feed: turn it on with setProps({ keepChangesMs })');
    return feed;
  }

  /** Throws if the feed has been turned off, or may have forgotten a delete or an expiry from this time on. */
  #checkRetained(time: number = this.#position.time): void {
    checkRetained(time, this.#since, this.#feed, this.deps.time.now());
    if (this.#losses !== this.deps.metadataStore.live.lossesAccepted)
      throw unusable('is from before a loss of writes was accepted');
  }

  async *#pass(): AsyncGenerator<Batch, void> {
    const { executor, feedWrites, shutdown, time } = this.deps;
    const { bucket, isLive, quota, wantsObjects } = this.asked;
    const output = wantsObjects ? 'objects' : 'rows';
    const tail = new Tail(isLive, wantsObjects, { gte: this.#position.from, lt: AFTER });
    const readAhead = executor.joinReadAhead(output);
    const unwatch = feedWrites.watch(bucket, tail);
    const unsubscribe = shutdown.once(() => tail.changed.notify());
    this.#release = (): void => {
      unwatch();
      unsubscribe();
      readAhead.release();
    };
    this.#checkRetained();
    const source = new FeedSource(this.deps, this.request, bucket, tail);
    const buriedAt = time.now();
    const expiresAt = await source.buryExpired(buriedAt);
    // A new reader has heard of none of the objects that were just buried.
    if (!this.#hasCursor && this.#position.from === numberTerm(this.#since))
      this.#position = { ...this.#position, startedAt: this.deps.sequencer.next };

    const end = numberTerm(await source.settle());
    tail.unread = { gte: this.#position.from, lt: end };
    for await (const [found, isLast] of source.scan(CHANGES_FIELD, tail.unread, { output, quota, readAhead })) {
      this.#checkRetained();
      // The burial misses an object that some replicas have reaped already, and another may still hold it.
      const rows = found.filter(({ row }) => !isExpiredRow(row, buriedAt));
      const changes = this.#advance(rows, buriedAt, isLast ? end : undefined);
      tail.unread = { gte: this.#position.from, lt: end };
      for (const { row } of rows) tail.moved.delete(keyOf(row));
      yield changes;
    }
    readAhead.release();

    yield* isLive ? this.#follow(source, tail, expiresAt) : this.#fetchMoved(tail);
  }

  /** Gives the changes that the tail hears of, for as long as it hears of all. */
  async *#follow(source: FeedSource, tail: Tail, storedExpiry: number): AsyncGenerator<Batch, void> {
    const { feedWrites, sequencer, time } = this.deps;
    const { request } = this;
    tail.expiresAt = Math.min(tail.expiresAt, storedExpiry);
    for (let heardAt = -Infinity; tail.isWhole; request.renew()) {
      request.checkAborted();
      request.checkOpen();
      const [now, { expiresAt }] = [time.now(), tail];
      this.#checkRetained(Math.min(now, expiresAt));
      if (expiresAt <= now) {
        tail.expiresAt = Infinity;
        const next = await source.buryExpired(now);
        // An object that expired too long ago may have been reaped unseen.
        this.#checkRetained(expiresAt);
        tail.expiresAt = Math.min(tail.expiresAt, next);
        continue;
      }
      const [below, openedAt] = feedWrites.openIn(this.asked.bucket).entries().next().value ?? [sequencer.next, now];
      const rows = tail.take(this.#position.from, numberTerm(below));

      const changes = this.#advance(rows, openedAt, numberTerm(below));
      const quietAt = heardAt + this.#feed.keepMs / 4;
      if (changes.length > 0 || now >= quietAt) {
        heardAt = now;
        yield changes.length > 0 ? changes : 'caught up';
      } else {
        await request.idle(tail.changed, Math.min(expiresAt, quietAt) - now);
      }
    }
  }

  /** Gives the keys whose rows moved past the end of the pass before they were read. The next call gives them again. */
  async *#fetchMoved({ moved }: Tail): AsyncGenerator<Batch, void> {
    const { getter, time } = this.deps;
    const { cursor } = this;
    const fetch = async (address: Address): Promise<FeedChange> => {
      const live = await getter.get(this.request.fork(), address, ONE_CURRENT);
      return { key: address.key, isDeleted: !live, object: live && byWallClock(live, time.offsetMs), cursor };
    };
    for (const waiting = [...moved.values()]; waiting.length > 0; ) {
      const some = waiting.splice(0, GETS_AT_ONCE);
      await this.asked.quota?.spend('reads', some.length, this.request);
      yield await Promise.all(some.map(fetch));
    }
    yield 'caught up';
  }

  /**
   * Moves past rows, and with `end` on to there. No change that these rows leave out came before `knownUpTo`. Each
   * change's cursor is as young as the next change allows.
   */
  #advance(rows: readonly FeedRow[], knownUpTo: number, end: Row | undefined): FeedChange[] {
    const moveTo = (from: Row, nextAt: number): void => {
      this.#position = { ...this.#position, from, time: Math.max(this.#position.time, Math.min(nextAt, knownUpTo)) };
    };
    const changes = rows.flatMap(({ row, object }, at): FeedChange[] => {
      const { seqNo, isDeleted } = parseChangeRow(row);
      const next = rows[at + 1]?.row;
      moveTo(`${row}\0`, next === undefined && end !== undefined ? Infinity : parseChangeRow(next ?? row).at);
      if (isDeleted && seqNo < this.#position.startedAt) return [];
      const shown = object && byWallClock(object, this.deps.time.offsetMs);
      return [{ key: keyOf(row), isDeleted, object: shown, cursor: this.#cursorAt(this.#position) }];
    });
    if (end !== undefined) moveTo(end, Infinity);
    return changes;
  }

  #cursorAt(position: Position): string {
    const { feedWrites, metadataStore } = this.deps;
    const state = {
      since: this.#since,
      losses: this.#losses,
      seenUpTo: feedWrites.lastEndedAt,
      ...latestVersionIn(metadataStore.savedVersion),
    };
    return encodeCursor(this.#scope, { ...position, ...state });
  }
}
