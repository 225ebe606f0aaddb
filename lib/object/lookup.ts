// A lookup index keeps one small object, a mapping, for each (term, key). They live in a hidden twin of the bucket, and
// are placed by their term alone, so one partition has all of a term's keys and no record grows with their number.
import type { ByteString } from '../bytes.js';
import type { Entry } from '../index/entries.js';
import { partitionOf } from '../ring/partition.js';
import { type BucketId, bucketId, splitBucketId } from './id.js';

/** No UTF-8 text has this byte, so no bucket type starts with it. */
const HIDDEN = '\xff';

export function mappingBucket(bucket: BucketId): BucketId {
  const { type, name } = splitBucketId(bucket);
  return bucketId(HIDDEN + type, name);
}

export function isMappingBucket(bucket: BucketId): boolean {
  return splitBucketId(bucket).type[0] === HIDDEN;
}

/** The bucket whose settings apply: itself, unless it holds another's mappings. */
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

/** The partition that holds all the mappings of one of a bucket's entries. */
export function mappingPartition(bucket: BucketId, entry: Entry, ringSize: number): number {
  return locate(mappingBucket(bucket), mappingKey(entry, ''), ringSize);
}
