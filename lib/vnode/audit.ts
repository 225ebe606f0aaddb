// Checks a store's entries against its objects, both ways. Nothing else may write to the store meanwhile.
import { keyOf } from '../index/term.js';
import { locate } from '../object/address.js';
import { decodeRecord } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { Audited } from '../protocol/messages.js';
import { type Chunk, type Operation, restOf, type Store } from '../runtime/store.js';
import { type ByteString, type Span, startingWith } from '../util/bytes.js';
import { FETCH_COUNT } from './fold.js';
import { ENTRIES, entriesOf, entryKey, objectKey, OBJECTS, parseEntryKey, SLOT_PREFIX_BYTES, slotOf } from './keys.js';

/** Entries are audited before objects, so that an entry whose value is damaged is found, and counted, only once. */
export const AUDITED_SPANS: readonly Span[] = [startingWith(ENTRIES), startingWith(OBJECTS)];

const BOUNDS = { countMax: 256, bytesMax: 1 << 20 };

/** Audits the next keys of one of `AUDITED_SPANS`, and appends the corrections to `batch`. */
export async function audit(store: Store, batch: Operation[], span: Span, ringSize: number): Promise<Audited> {
  const before = batch.length;
  const chunk = span.gte.startsWith(ENTRIES)
    ? await removeOrphans(store, batch, span, ringSize)
    : await restoreEntries(store, batch, span);
  return { count: chunk.pairs.length, repaired: batch.length - before, rest: restOf(span, chunk) };
}

/** The entries that the record under `key` should have, or undefined if the record is damaged. */
function expectedEntries(key: ByteString, record: Uint8Array | undefined): Map<ByteString, string> | undefined {
  if (!record) return new Map();
  const id = key.slice(SLOT_PREFIX_BYTES);
  if (!isIntact(id, record)) return;
  const { vnode, partition } = slotOf(key);
  return new Map(entriesOf(id, partition, decodeRecord(record)).map((entry) => [entryKey(entry, vnode), entry.value]));
}

async function restoreEntries(store: Store, batch: Operation[], span: Span): Promise<Chunk<Uint8Array>> {
  const chunk = await store.readBytes(span, BOUNDS);
  const expected = chunk.pairs.flatMap(([key, record]) => [...(expectedEntries(key, record) ?? [])]);
  const found = await store.getMany(expected.map(([key]) => key));
  for (const [at, [key, value]] of expected.entries()) if (found[at] === undefined) batch.push({ key, value });
  return chunk;
}

async function removeOrphans(store: Store, batch: Operation[], span: Span, ringSize: number): Promise<Chunk<string>> {
  const chunk = await store.readText(span, BOUNDS);
  const byObject = new Map<ByteString, (readonly [ByteString, string])[]>();
  for (const pair of chunk.pairs) {
    const { bucket, vnode, row } = parseEntryKey(pair[0]);
    const key = objectKey({ vnode, partition: locate(bucket, keyOf(row), ringSize) }, bucket + keyOf(row));
    if (!byObject.get(key)?.push(pair)) byObject.set(key, [pair]);
  }
  for (const keys = [...byObject.keys()]; keys.length > 0; ) {
    const some = keys.splice(0, FETCH_COUNT);
    for (const [at, record] of (await store.getMany(some)).entries()) {
      const expected = expectedEntries(some[at]!, record);
      if (!expected) continue;
      for (const [key, value] of byObject.get(some[at]!)!) {
        if (expected.get(key) !== value) batch.push({ key, value: expected.get(key) });
      }
    }
  }
  return chunk;
}
