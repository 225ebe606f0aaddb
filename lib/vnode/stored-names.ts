import type { Condition } from '../index/condition.js';
import type { BucketId } from '../object/address.js';
import type { ByteString } from '../util/bytes.js';
import { hashOf } from './bloom-filter.js';
import { indexPrefix } from './keys.js';

/** What a condition is called in a store. */
interface Names {
  readonly condition: Condition;
  /** The prefix of its index's entries. */
  readonly index: ByteString;
  /** The Bloom filter's hash of its term, if it has just one. */
  readonly termHash: number | undefined;
}

/** Works out a condition's names once for all the vnodes of a message. */
export class StoredNames {
  #latest: Names | undefined;

  constructor(private readonly bucket: BucketId) {}

  of(condition: Condition): Names {
    if (this.#latest?.condition === condition) return this.#latest;
    const { field, onlyTerm } = condition;
    const index = indexPrefix(this.bucket, field.bytes);
    const termHash = onlyTerm === undefined ? undefined : hashOf(onlyTerm, hashOf(index));
    return (this.#latest = { condition, index, termHash });
  }
}
