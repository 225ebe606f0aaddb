// Looks over a store's entries for what no single index can say.
import { AFTER, type ByteString, encodeShort } from '../bytes.js';
import { beyond, keyOf, type Span, startingWith } from '../index/span.js';
import { type BucketId, bucketOf, type ObjectId } from '../object/id.js';
import type { Store } from '../runtime/store.js';
import { ENTRIES, indexPrefix, parseEntryKey } from './keys.js';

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

/** The buckets that have an entry on any vnode of this store, among those whose id starts with `prefix`. */
export async function bucketsIn(store: Store, prefix: ByteString): Promise<BucketId[]> {
  const buckets: BucketId[] = [];
  const cut = (key: ByteString): ByteString => ENTRIES + bucketOf(key.slice(ENTRIES.length));
  for await (const found of prefixesIn(store, startingWith(ENTRIES + prefix), cut)) {
    buckets.push(found.slice(ENTRIES.length));
  }
  return buckets;
}

/** The entries that a vnode really holds for an object, orphans too. It reads the vnode's share of the bucket. */
export async function findEntries(
  store: Store,
  vnode: number,
  id: ObjectId,
): Promise<(readonly [ByteString, string])[]> {
  const bucket = bucketOf(id);
  const key = id.slice(bucket.length);
  const entries: (readonly [ByteString, string])[] = [];
  const cut = (found: ByteString): ByteString => indexPrefix(bucket, parseEntryKey(found).field);
  for await (const index of prefixesIn(store, startingWith(ENTRIES + bucket), cut)) {
    const prefix = index + encodeShort(vnode);
    for (let span: Span | undefined = startingWith(prefix); span; ) {
      const { pairs, more } = await store.readText(span, { countMax: 4096, bytesMax: 1 << 20 });
      entries.push(...pairs.filter(([found]) => keyOf(found.slice(prefix.length)) === key));
      span = more ? beyond(span, pairs.at(-1)![0]) : undefined;
    }
  }
  return entries;
}
