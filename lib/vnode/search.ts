// Searches across a store's indexes: for the buckets that it holds, and for the entries of one object.
import { KEY_FIELD, keyOf } from '../index/term.js';
import { type BucketId, bucketOf, type ObjectId } from '../object/address.js';
import { hasExpired } from '../object/record.js';
import type { BucketPage, BucketSearch } from '../protocol/messages.js';
import { type Chunk, chunksOf, type Store } from '../runtime/store.js';
import { AFTER, type ByteString, encodeShort, type Span, startingWith } from '../util/bytes.js';
import { checkEntry, ENTRIES, entryExpiry, entryPartition, indexPrefix, parseEntryKey } from './keys.js';

/** The distinct prefixes in a span, as `prefixOf` cuts them from keys, at the cost of one seek each. */
export async function* prefixesIn(
  store: Store,
  span: Span,
  prefixOf: (key: ByteString) => ByteString,
): AsyncGenerator<ByteString> {
  for (let { gte } = span; ; ) {
    const [first] = (await store.readText({ gte, lt: span.lt }, { countMax: 1, bytesMax: 1 })).pairs;
    if (!first) return;
    const prefix = prefixOf(first[0]);
    yield prefix;
    gte = prefix + AFTER;
  }
}

/** One read covers many small buckets, and wastes little on a large one. */
const SEARCH_BOUNDS = { countMax: 64, bytesMax: 1 << 16 };
const SEARCH_READS_MAX = 32;
const FIND_BOUNDS = { countMax: 4096, bytesMax: 1 << 20 };

/** One page of the buckets that have a live `$key` entry in a partition that this node answers for. */
export async function bucketsIn(
  store: Store,
  { span, shares, now }: BucketSearch,
  groupOf: (bucket: BucketId) => number,
): Promise<BucketPage> {
  const buckets: BucketId[] = [];
  let expiredAt = 0;
  /** Examines an entry, and returns the next key that could tell anything new. */
  const visit = (key: ByteString, value: string): ByteString => {
    const { bucket, field, vnode, row } = parseEntryKey(key);
    checkEntry(row, value);
    const [keys, nextBucket] = [indexPrefix(bucket, KEY_FIELD.bytes), ENTRIES + bucket + AFTER];
    if (field !== KEY_FIELD.bytes) return key < keys ? keys : nextBucket;
    const partitions = shares.get(groupOf(bucket))?.get(vnode);
    if (!partitions) return keys + encodeShort(vnode + 1);
    if (!partitions.includes(entryPartition(value))) return `${key}\0`;
    if (hasExpired(entryExpiry(value), now)) {
      expiredAt = Math.max(expiredAt, entryExpiry(value));
      return `${key}\0`;
    }
    buckets.push(bucket);
    return nextBucket;
  };
  let gte = ENTRIES + span.gte;
  for (let reads = 0; reads < SEARCH_READS_MAX; reads++) {
    const { pairs, more } = await store.readText({ gte, lt: ENTRIES + span.lt }, SEARCH_BOUNDS);
    for (const [key, value] of pairs) if (key >= gte) gte = visit(key, value);
    if (!more) return { buckets, rest: undefined, expiredAt };
  }
  return { buckets, rest: { gte: gte.slice(ENTRIES.length), lt: span.lt }, expiredAt };
}

/** Finds the entries that a vnode holds for an object, even orphans, by reading its whole share of the bucket. */
export async function findEntries(store: Store, vnode: number, id: ObjectId): Promise<Chunk<string>['pairs']> {
  const bucket = bucketOf(id);
  const key = id.slice(bucket.length);
  const entries: (readonly [ByteString, string])[] = [];
  const cut = (found: ByteString): ByteString => indexPrefix(bucket, parseEntryKey(found).field);
  for await (const index of prefixesIn(store, startingWith(ENTRIES + bucket), cut)) {
    const prefix = index + encodeShort(vnode);
    for await (const pairs of chunksOf(startingWith(prefix), (span) => store.readText(span, FIND_BOUNDS))) {
      entries.push(...pairs.filter(([found]) => keyOf(found.slice(prefix.length)) === key));
    }
  }
  return entries;
}
