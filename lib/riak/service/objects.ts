// Fetch, store and delete on one bucket. A vclock is the bytes of the library's context.
import { randomInt } from 'node:crypto';
import type { BucketObject, Indexes, StoredIndexes } from '../../api/object-types.js';
import type { RawBucket } from '../../api/raw.js';
import { kindOf } from '../../index/term.js';
import type { Conditions, WriteOptions } from '../../ringdex.js';
import { asBuffer } from '../../util/bytes.js';
import { openToken } from '../../util/token.js';
import { toContent, toPutOptions } from './content.js';
import { timeoutOf } from './query.js';
import { namesQuorums, resolveQuorums, unsatisfied, withDefaults } from './quorums.js';
import { hasCode, invalid, Refusal } from './refusal.js';
import type { Content, DeleteOptions, FetchOptions, RiakObject, Stored, StoreOptions } from './types.js';

type RawObject = BucketObject<Uint8Array, Uint8Array>;

const BASE_62 = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';

export function randomKey(): Uint8Array {
  return Buffer.from(Array.from({ length: 27 }, () => BASE_62.charCodeAt(randomInt(BASE_62.length))));
}

export async function fetchObject(
  bucket: RawBucket,
  key: Uint8Array,
  options: FetchOptions,
): Promise<RiakObject | undefined> {
  const read = namesQuorums(options) ? resolveQuorums(options, await bucket.props()).read : {};
  try {
    const object = await bucket.get(key, {
      ...read,
      timeoutMs: timeoutOf(options),
      signal: options.signal,
      via: options.via,
    });
    return object && toRiakObject(object);
  } catch (error) {
    if (!hasCode(error, 'QUORUM_UNMET', 'COVERAGE_INCOMPLETE')) throw error;
    throw unsatisfied('read', read, await bucket.props(), bucket.preflist(key), error.message);
  }
}

function toRiakObject({ context, indexes, generation, lastModified, siblings }: RawObject): RiakObject {
  const vclock = vclockOf(context, placesOf(indexes));
  return { vclock, version: { generation, lastModified }, siblings: siblings.map(toContent) };
}

export async function storeObject(
  bucket: RawBucket,
  key: Uint8Array,
  content: Content,
  options: StoreOptions,
): Promise<Stored> {
  let stored: RawObject | undefined;
  const { attributes, ...described } = toPutOptions(content);
  const onStored = options.returnBody ? (object: RawObject): void => void (stored = object) : undefined;
  await write(bucket, key, 'put', options, async (given) => {
    const { timeoutMs, signal } = given;
    const held = hadPlaces(options.vclock) && (await bucket.get(key, { timeoutMs, signal }));
    const places = held && { indexes: { ...described.indexes, ...placesOf(held.indexes) } };
    try {
      await bucket.put(key, content.value, Object.assign({}, described, places, given), { attributes, onStored });
    } catch (error) {
      // A client that saves a fetched object under a new key sends the old key's vclock, which has seen nothing here.
      if (given.context === undefined || !hasCode(error, 'INVALID_ARGUMENT')) throw error;
      await bucket.put(key, content.value, { ...described, ...given, context: undefined }, { attributes, onStored });
    }
  });
  return { key, object: stored && toRiakObject(stored) };
}

export function deleteObject(bucket: RawBucket, key: Uint8Array, options: DeleteOptions): Promise<void> {
  return write(bucket, key, 'delete', options, (given) => bucket.delete(key, given));
}

async function write<Result>(
  bucket: RawBucket,
  key: Uint8Array,
  operation: 'put' | 'delete',
  options: StoreOptions,
  submit: (given: WriteOptions & Conditions) => Promise<Result>,
): Promise<Result> {
  const props = await bucket.props();
  const quorums = resolveQuorums(withDefaults(options, props, operation), props).write;
  const timeouts = { timeoutMs: timeoutOf(options), signal: options.signal, via: options.via };
  try {
    return await submit(Object.assign(conditionsOf(options), quorums, timeouts));
  } catch (error) {
    if (hasCode(error, 'QUORUM_UNMET', 'COVERAGE_INCOMPLETE')) {
      const refusal = unsatisfied('write', quorums, props, bucket.preflist(key), error.message);
      throw Object.assign(refusal, { outcome: error.outcome });
    }
    if (hasCode(error, 'CONFLICT')) throw new Refusal({ kind: 'term_held' }, error.message);
    if (hasCode(error, 'INVALID_INDEX')) throw new Refusal({ kind: 'invalid_index' }, error.message);
    if (options.ifStill && hasCode(error, 'CONDITION_FAILED')) throw new Refusal({ kind: 'modified' });
    if (!options.ifNotModified) throw hasCode(error, 'CONDITION_FAILED') ? new Refusal({ kind: 'match_found' }) : error;
    // A vclock that is absent or another key's fails as an argument, but Riak treats it as any other mismatch.
    if (!hasCode(error, 'CONDITION_FAILED', 'INVALID_ARGUMENT')) throw error;
    const object = await fetchObject(bucket, key, timeouts);
    if (!object) throw new Refusal({ kind: 'notfound' });
    if (options.ifNoneMatch) throw new Refusal({ kind: 'match_found' });
    const isCurrent = options.vclock !== undefined && asBuffer(object.vclock).equals(options.vclock);
    throw isCurrent && error.code === 'INVALID_ARGUMENT' ? error : new Refusal({ kind: 'modified' });
  }
}

function conditionsOf({ vclock, ifNoneMatch: ifAbsent, ifNotModified, ifStill }: StoreOptions): Conditions {
  const context = vclock?.length ? contextOf(vclock) : undefined;
  if (ifNotModified) return { ifAbsent, ifUnchanged: context ?? '' };
  if (context !== undefined && openToken('', context) === 'damaged') {
    throw invalid('Invalid vclock: send it exactly as this server returned it');
  }
  if (!ifStill) return { ifAbsent, context };
  return { ifAbsent, context, if: ifStill === 'exists' ? { key: { $exists: true } } : { ...ifStill } };
}

// Riak has no form for `_geo` entries, so its clients cannot send back the ones that an object had when they read it.
// The vclock of such an object is marked, and only a put with a marked vclock pays for the read that keeps them.

const MARK = Buffer.from('places:');

/** Picks out the `_geo` entries, or returns undefined if there are none. */
export function placesOf(indexes: StoredIndexes<Uint8Array> | undefined): Indexes | undefined {
  const places = Object.entries(indexes ?? {}).filter(([name]) => kindOf(name) === 'geo');
  return places.length > 0 ? Object.fromEntries(places) : undefined;
}

function vclockOf(context: string, places: Indexes | undefined): Uint8Array {
  const bytes = Buffer.from(context, 'base64url');
  return places ? Buffer.concat([MARK, bytes]) : bytes;
}

function hadPlaces(vclock: Uint8Array | undefined): boolean {
  return vclock !== undefined && MARK.equals(vclock.subarray(0, MARK.length));
}

function contextOf(vclock: Uint8Array): string {
  return asBuffer(vclock).toString('base64url', hadPlaces(vclock) ? MARK.length : 0);
}
