import type { Entry } from '../index/entries.js';
import { partitionOf } from '../ring/partition.js';
import { type ByteString, decodeShort, encodeShort } from '../util/bytes.js';

/** A bucket's type and name, each after its length, so that no id is the start of another. */
export type BucketId = ByteString;

/** A bucket id followed by the key. */
export type ObjectId = ByteString;

/** Where an object lives. */
export interface Address {
  readonly bucket: BucketId;
  readonly key: ByteString;
  readonly id: ObjectId;
  readonly partition: number;
}

export function typePrefix(type: ByteString): ByteString {
  return encodeShort(type.length) + type;
}

export function bucketId(type: ByteString, name: ByteString): BucketId {
  return typePrefix(type) + encodeShort(name.length) + name;
}

/** The bucket id that `bytes` starts with. */
export function bucketOf(bytes: ByteString): BucketId {
  const nameAt = 2 + decodeShort(bytes, 0);
  return bytes.slice(0, nameAt + 2 + decodeShort(bytes, nameAt));
}

export function splitBucketId(bucket: BucketId): { type: ByteString; name: ByteString } {
  const nameAt = 2 + decodeShort(bucket, 0);
  return { type: bucket.slice(2, nameAt), name: bucket.slice(nameAt + 2) };
}

// A lookup index keeps one small object, a mapping, for each (term, key). Mappings live in a hidden twin of the bucket
// and are placed by term alone, so one partition has all of a term's keys and no record grows with their number.

/** No UTF-8 text has this byte, so no bucket type starts with it. */
const HIDDEN = '\xff';

export function mappingBucket(bucket: BucketId): BucketId {
  const { type, name } = splitBucketId(bucket);
  return bucketId(HIDDEN + type, name);
}

export function isMappingBucket(bucket: BucketId): boolean {
  return splitBucketId(bucket).type[0] === HIDDEN;
}

/** The bucket whose settings apply: for a bucket of mappings, the one that it indexes, and otherwise itself. */
export function ownerOf(bucket: BucketId): BucketId {
  const { type, name } = splitBucketId(bucket);
  return type[0] === HIDDEN ? bucketId(type.slice(1), name) : bucket;
}

export function mappingKey(entry: Entry, key: ByteString): ByteString {
  return `${entry}\0${key}`;
}

/** The partition of any object, mapping or not. */
export function locate(bucket: BucketId, key: ByteString, ringSize: number): number {
  const { type, name } = splitBucketId(bucket);
  const placedBy = type[0] === HIDDEN ? key.slice(0, key.indexOf('\0', key.indexOf('\0') + 1)) : key;
  return partitionOf(type, name, placedBy, ringSize);
}
