import type { ByteString } from '../bytes.js';
import type { BucketId, ObjectId } from '../object/id.js';
import { locate } from '../object/lookup.js';

/** Where an object lives. */
export interface Address {
  readonly bucket: BucketId;
  readonly key: ByteString;
  readonly id: ObjectId;
  readonly partition: number;
}

export function addressOf(bucket: BucketId, key: ByteString, ringSize: number): Address {
  return { bucket, key, id: bucket + key, partition: locate(bucket, key, ringSize) };
}
