import type { Sequencer } from '../metadata/sequencer.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address, BucketId } from '../object/address.js';
import { type FeedSettings, nextMark, type Predecessor } from '../object/feed-mark.js';
import type { SeqNo, StoredObject } from '../object/record.js';
import type { Read } from './read.js';

/** An object's next version, and the one that it replaces. */
export interface Successor {
  readonly address: Address;
  readonly previous: Predecessor;
  readonly object: StoredObject;
  /** What most replicas are likely to hold. */
  readonly read?: Read | undefined;
}

/** Hears of the writes to one bucket. */
export interface FeedWatcher {
  /** Called before anything is sent. */
  onOpen(successors: readonly Successor[]): void;
  onEnd(successors: readonly Successor[], isAcknowledged: boolean): void;
  /** Some bucket's props have changed. */
  onProps(): void;
}

/** Follows the writes to buckets that have a change feed, for the readers of those feeds. No other write comes here. */
export class FeedWrites {
  /** The writes that are under way in each bucket, ascending, each with its time. */
  readonly #open = new Map<BucketId, Map<SeqNo, number>>();
  readonly #watchers = new Map<BucketId, Set<FeedWatcher>>();
  /** A sequence number that was taken when the last of these writes ended. */
  lastEndedAt: SeqNo;

  constructor(
    private readonly sequencer: Pick<Sequencer, 'take'>,
    private readonly time: Pick<ClusterTime, 'now'>,
  ) {
    this.lastEndedAt = sequencer.take();
  }

  /** Gives the versions of one write their marks, and returns them. Call `end` with the result. */
  open(feed: FeedSettings, seqNo: SeqNo, successors: readonly Successor[]): Successor[] {
    const { bucket } = successors[0]!.address;
    const now = this.time.now();
    const marked = successors.map(({ address, previous, object, read }) => ({
      address,
      previous,
      read,
      object: { ...object, mark: nextMark(feed, previous, object, now) },
    }));
    if (!this.#open.get(bucket)?.set(seqNo, now)) this.#open.set(bucket, new Map([[seqNo, now]]));
    for (const watcher of this.#watchers.get(bucket) ?? []) watcher.onOpen(marked);
    return marked;
  }

  end(seqNo: SeqNo, marked: readonly Successor[], isAcknowledged: boolean): void {
    const { bucket } = marked[0]!.address;
    const open = this.#open.get(bucket)!;
    open.delete(seqNo);
    if (open.size === 0) this.#open.delete(bucket);
    this.lastEndedAt = this.sequencer.take();
    for (const watcher of this.#watchers.get(bucket) ?? []) watcher.onEnd(marked, isAcknowledged);
  }

  /** The bucket's writes that are under way, oldest first. */
  openIn(bucket: BucketId): ReadonlyMap<SeqNo, number> {
    return this.#open.get(bucket) ?? new Map();
  }

  /** Returns what ends the watch. */
  watch(bucket: BucketId, watcher: FeedWatcher): () => void {
    const watchers = this.#watchers.get(bucket) ?? new Set();
    this.#watchers.set(bucket, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(bucket);
    };
  }

  /** Has every reader look at its bucket's props again. */
  noteProps(): void {
    for (const watchers of this.#watchers.values()) for (const watcher of watchers) watcher.onProps();
  }
}
