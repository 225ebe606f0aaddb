// Works out a bucket's change feed from its own props and its type's, and from when each of those changed.
import type { FeedSettings } from '../object/feed-mark.js';
import type { SeqNo } from '../object/record.js';
import type { BucketState, FeedHistory, TypeState } from './format.js';

/** When a change of props takes effect. */
export interface Moment {
  readonly seqNo: SeqNo;
  readonly now: number;
}

const FROM_THE_START: FeedHistory = { since: 0, floorMs: 0 };

/** The feed of a bucket, or without `bucket` that of all the type's buckets which have no settings of their own. */
export function feedOf(type: TypeState, bucket?: BucketState): FeedSettings | undefined {
  const hasOwn = bucket?.props.keepChangesMs !== undefined;
  const keepMs = (hasOwn ? bucket : type).props.keepChangesMs;
  if (!keepMs) return undefined;
  const [own, inherited] = [bucket?.feed ?? FROM_THE_START, (!hasOwn && type.feed) || FROM_THE_START];
  return {
    since: Math.max(own.since, inherited.since),
    floorMs: Math.max(own.floorMs, inherited.floorMs),
    keepMs: Math.ceil(keepMs),
  };
}

/** What to remember when `keepChangesMs` changes. A feed that was on goes on, and one that was off begins anew. */
export function historyAfter(before: FeedSettings | undefined, { seqNo, now }: Moment): FeedHistory {
  if (!before) return { since: seqNo, floorMs: 0 };
  return { since: before.since, floorMs: Math.max(before.floorMs, now - before.keepMs) };
}
