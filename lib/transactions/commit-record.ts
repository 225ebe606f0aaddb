// A commit record is an ordinary object that holds all of a transaction's writes. It lives in the hidden twin of one of
// the transaction's buckets, and so is replicated as that bucket is. docs/internals/format.md has its bytes.
import { EVERY_KEY } from '../index/condition.js';
import type { Successor } from '../kv/feed-writes.js';
import type { Placement } from '../metadata/placement.js';
import { type BucketId, bucketOf, mappingBucket, type ObjectId } from '../object/address.js';
import { decodeRecord, encodeRecord, type SeqNo, type Sibling } from '../object/record.js';
import { seal, unseal } from '../object/sealed.js';
import { plainSelection, type Selection } from '../protocol/scan.js';
import { type ByteString, startingWith } from '../util/bytes.js';

/** No index has this field, so no mapping's key starts like a record's. */
const PREFIX = '$commit\0';

/** Records take turns among few keys, so that their tombstones do not pile up. */
export function recordKey(slot: number): ByteString {
  return `${PREFIX}${slot}\0`;
}

export function isRecordKey(key: ByteString): boolean {
  return key.startsWith(PREFIX);
}

/** All the commit records that live beside a bucket. */
export function recordsOf(bucket: BucketId): Selection {
  return plainSelection(mappingBucket(bucket), { ...EVERY_KEY, span: startingWith(`\0${PREFIX}`) });
}

type Packed = (readonly [id: ObjectId, record: Uint8Array])[];

/** The record's one sibling. Its sequence number says when the commit began, however often it is stored again. */
export function encodeCommit(seqNo: SeqNo, writes: readonly Successor[]): Sibling {
  const packed: Packed = writes.map(({ address: { id }, object }) => [id, encodeRecord(id, object)]);
  return { seqNo, lastModified: 0, expiresAt: 0, contentType: '', meta: [], entries: [], value: seal('', packed) };
}

export function decodeCommit({ value }: Sibling, placement: Pick<Placement, 'addressOf'>): Successor[] {
  return (unseal(value) as Packed).map(([id, record]) => {
    const bucket = bucketOf(id);
    return {
      address: placement.addressOf(bucket, id.slice(bucket.length)),
      previous: 'unknown',
      object: decodeRecord(record),
    };
  });
}
