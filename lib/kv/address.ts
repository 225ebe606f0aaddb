import type { ByteString } from '../bytes.js';
import type { BucketId, ObjectId } from '../object/id.js';

/** Where an object lives. */
export interface Address {
  readonly bucket: BucketId;
  readonly key: ByteString;
  readonly id: ObjectId;
  readonly partition: number;
}
