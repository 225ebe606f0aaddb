import { AFTER, type ByteString, encodeShort, toText } from '../bytes.js';
import { KEY_FIELD } from '../index/field.js';
import { compileRegex } from '../index/regex.js';
import { beyond, keyOf, prefixed, type Row, type Span, startingWith, termOf } from '../index/span.js';
import { unescapeTerm } from '../index/term.js';
import { type BucketId, bucketOf, type ObjectId } from '../object/id.js';
import { type Store, StoreError } from '../runtime/store.js';
import { entryPartition, isEntryIntact } from './entry.js';
import { ENTRIES, indexPrefix, parseEntryKey } from './keys.js';

/** What a query asks of every vnode. */
export interface ScanSpec {
  readonly bucket: BucketId;
  readonly field: ByteString;
  readonly regex: string | undefined;
  readonly reverse: boolean;
}

/** One vnode's next share of it. */
export interface ScanPart {
  readonly vnode: number;
  readonly partitions: readonly number[];
  readonly span: Span;
  /** Bounds on the entries read, matching or not. */
  readonly countMax: number;
  readonly bytesMax: number;
}

export interface ScanChunk {
  readonly rows: Row[];
  readonly entriesRead: number;
  /** The part of the span still unread. Undefined at its end. */
  readonly rest: Span | undefined;
}

export async function scanVnode(store: Store, spec: ScanSpec, part: ScanPart): Promise<ScanChunk> {
  const { reverse } = spec;
  const { span, countMax, bytesMax, partitions } = part;
  const prefix = indexPrefix(spec.bucket, spec.field) + encodeShort(part.vnode);
  const { pairs, more } = await store.readText(prefixed(prefix, span), { countMax, bytesMax, reverse });
  const matches = spec.regex === undefined ? undefined : rowMatcher(spec.field, spec.regex);
  const rows: Row[] = [];
  let row = '';
  for (const [key, value] of pairs) {
    row = key.slice(prefix.length);
    if (!isEntryIntact(row, value)) throw new StoreError('damaged', 'an index entry fails its checksum');
    if (partitions.includes(entryPartition(value)) && (!matches || matches(row))) rows.push(row);
  }
  return { rows, entriesRead: pairs.length, rest: more ? beyond(span, row, reverse) : undefined };
}

function rowMatcher(field: ByteString, regex: string): (row: Row) => boolean {
  const test = compileRegex(regex);
  if (field === KEY_FIELD.bytes) return (row) => test(toText(keyOf(row)));
  return (row) => test(toText(unescapeTerm(termOf(row))));
}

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
