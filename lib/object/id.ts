import { type ByteString, decodeShort, encodeShort } from '../bytes.js';

/** A bucket's type and name, each after its length, so that no id is the start of another. */
export type BucketId = ByteString;

/** A bucket id followed by the key. */
export type ObjectId = ByteString;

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
