// Fetch, store and delete on one bucket. A vclock is the bytes of the library's context.
import { randomInt } from 'node:crypto';
import { asBuffer } from '../../bytes.js';
import { RingdexError } from '../../errors.js';
import { openToken } from '../../index/token.js';
import type { Conditions, WriteOptions } from '../../ringdex.js';
import { toContent, toPutOptions } from './content.js';
import { contextOf, hadPlaces, placesOf, vclockOf } from './places.js';
import { timeoutOf, type WireBucket } from './query.js';
import { namesQuorums, type ReadQuorums, resolveQuorums, unsatisfied, type WriteQuorums } from './quorums.js';
import { invalid, Refusal } from './refusal.js';
import type { Content, DeleteOptions, FetchOptions, Quorums, RiakObject, Stored, StoreOptions } from './types.js';

const BASE_62 = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';

export function randomKey(): Uint8Array {
  return Buffer.from(Array.from({ length: 27 }, () => BASE_62.charCodeAt(randomInt(BASE_62.length))));
}

export async function fetchObject(
  bucket: WireBucket,
  key: Uint8Array,
  options: FetchOptions,
): Promise<(RiakObject & { readonly generation: number }) | undefined> {
  const { read } = await quorumsOf(bucket, options);
  try {
    const object = await bucket.get(key, { ...read, timeoutMs: timeoutOf(options), signal: options.signal });
    if (!object) return undefined;
    const vclock = vclockOf(object.context, placesOf(object.indexes));
    return { vclock, generation: object.generation, siblings: object.siblings.map(toContent) };
  } catch (error) {
    if (!hasCode(error, 'QUORUM_UNMET', 'COVERAGE_INCOMPLETE')) throw error;
    throw unsatisfied('read', read, await bucket.props(), bucket.preflist(key), error.message);
  }
}

export async function storeObject(
  bucket: WireBucket,
  key: Uint8Array,
  content: Content,
  options: StoreOptions,
): Promise<Stored> {
  const described = toPutOptions(content);
  const { written, places } = await write(bucket, key, options, async (given) => {
    const { timeoutMs, signal } = given;
    const held = hadPlaces(options.vclock) ? await bucket.get(key, { timeoutMs, signal }) : undefined;
    const kept = placesOf(held?.indexes);
    const indexes = { ...described.indexes, ...kept };
    try {
      return { written: await bucket.put(key, content.value, { ...described, indexes, ...given }), places: kept };
    } catch (error) {
      // A client that saves a fetched object under a new key sends the old key's vclock, which has seen nothing here.
      if (given.context === undefined || !hasCode(error, 'INVALID_ARGUMENT')) throw error;
      const afresh = { ...described, ...given, context: undefined };
      return { written: await bucket.put(key, content.value, afresh), places: undefined };
    }
  });
  if (!options.returnBody) return { key, object: undefined };
  const object = await fetchObject(bucket, key, { timeoutMs: options.timeoutMs, signal: options.signal });
  if (object?.generation === written.generation) return { key, object };
  return { key, object, overtakenVclock: vclockOf(written.context, places) };
}

export function deleteObject(bucket: WireBucket, key: Uint8Array, options: DeleteOptions): Promise<void> {
  return write(bucket, key, options, (given) => bucket.delete(key, given));
}

async function write<Result>(
  bucket: WireBucket,
  key: Uint8Array,
  options: StoreOptions,
  submit: (given: WriteOptions & Conditions) => Promise<Result>,
): Promise<Result> {
  const quorums = (await quorumsOf(bucket, options)).write;
  const patience = { timeoutMs: timeoutOf(options), signal: options.signal };
  try {
    return await submit({ ...quorums, ...patience, ...conditionsOf(options) });
  } catch (error) {
    if (hasCode(error, 'QUORUM_UNMET', 'COVERAGE_INCOMPLETE')) {
      throw unsatisfied('write', quorums, await bucket.props(), bucket.preflist(key), error.message);
    }
    if (hasCode(error, 'CONFLICT')) throw new Refusal({ kind: 'term_held' }, error.message);
    if (hasCode(error, 'INVALID_INDEX')) throw new Refusal({ kind: 'invalid_index' }, error.message);
    if (!options.ifNotModified) throw hasCode(error, 'CONDITION_FAILED') ? new Refusal({ kind: 'match_found' }) : error;
    // A vclock that is absent or another key's fails as an argument, but to Riak it is one more that differs.
    if (!hasCode(error, 'CONDITION_FAILED', 'INVALID_ARGUMENT')) throw error;
    const object = await fetchObject(bucket, key, patience);
    if (!object) throw new Refusal({ kind: 'notfound' });
    if (options.ifNoneMatch) throw new Refusal({ kind: 'match_found' });
    const isCurrent = options.vclock !== undefined && asBuffer(object.vclock).equals(options.vclock);
    throw isCurrent && error.code === 'INVALID_ARGUMENT' ? error : new Refusal({ kind: 'modified' });
  }
}

function conditionsOf({ vclock, ifNoneMatch: ifAbsent, ifNotModified }: StoreOptions): Conditions {
  const context = vclock?.length ? contextOf(vclock) : undefined;
  if (ifNotModified) return { ifAbsent, ifUnchanged: context ?? '' };
  if (context !== undefined && openToken('', context) === 'damaged') {
    throw invalid('Invalid vclock: send it exactly as this server returned it');
  }
  return { ifAbsent, context };
}

async function quorumsOf(bucket: WireBucket, given: Quorums): Promise<{ read: ReadQuorums; write: WriteQuorums }> {
  return namesQuorums(given) ? resolveQuorums(given, (await bucket.props()).nVal) : { read: {}, write: {} };
}

function hasCode(error: unknown, ...codes: RingdexError['code'][]): error is RingdexError {
  return error instanceof RingdexError && codes.includes(error.code);
}
