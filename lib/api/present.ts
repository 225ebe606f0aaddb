import type { CopyContents } from '../cluster/inspect.js';
import { decodeEntries, decodeEntry } from '../index/entries.js';
import type { Address } from '../object/address.js';
import { contextOfPut, contextOfRead } from '../object/context.js';
import {
  type Content,
  entriesIn,
  type MaybeObject,
  type Sibling as StoredSibling,
  type StoredObject,
} from '../object/record.js';
import { decodeValue } from '../object/value.js';
import { type ByteString, toText } from '../util/bytes.js';
import { RingdexError, show } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import { isRecord } from './check.js';
import type { BucketObject, InspectedCopy, Key, PutResult, Sibling } from './object-types.js';

/**
 * Sets a field to what `make` returns. If that fails, reading the field throws the error instead, so the rest of the
 * result is still of use. The field is then not enumerable, so that printing or copying the result works.
 */
export function setOrFail<Target extends object>(target: Target, name: keyof Target, make: () => unknown): Target {
  try {
    target[name] = make() as never;
    return target;
  } catch (error) {
    const get = (): never => {
      throw error;
    };
    return Object.defineProperty(target, name, { get, enumerable: false });
  }
}

/** Whether `setOrFail` has left the field to throw. */
export function hasFailed<Target extends object>(target: Target, name: keyof Target): boolean {
  return !Object.prototype.propertyIsEnumerable.call(target, name);
}

/** A value that does not suit the handle's encoding throws only when it is read, so the other siblings can be used. */
export function presentSibling(bucket: BucketContext, sibling: StoredSibling): Sibling<unknown, Key> {
  const { contentType, lastModified } = sibling;
  const presented = {
    value: undefined as unknown,
    indexes: {},
    meta: Object.fromEntries(sibling.meta),
    contentType,
    lastModified,
    ...(sibling.expiresAt !== 0 && { expiresAt: sibling.expiresAt }),
  };
  if (bucket.isRaw) Object.assign(presented, { raw: { seqNo: sibling.seqNo, attributes: sibling.attributes ?? [] } });
  setOrFail(presented, 'value', () => decodeValue(bucket.encoding, sibling));
  return setOrFail(presented, 'indexes', () => noteRead(decodeEntries(sibling.entries, bucket.binary), sibling));
}

/** For an object as it is stored. A scan has already put the expiries of its objects by the wall clock. */
function presentSiblings(bucket: BucketContext, object: StoredObject): Sibling<unknown, Key>[] {
  return bucket.byWallClock(object).siblings.map((one) => presentSibling(bucket, one));
}

export function presentWritten(bucket: BucketContext, address: Address, object: StoredObject): PutResult {
  return {
    context: bucket.encodeContext(address, contextOfPut(object)),
    generation: object.generation,
    lastModified: object.siblings.at(-1)!.lastModified,
  };
}

export type AnyObject = BucketObject<unknown, Key>;

export function presentObject(bucket: BucketContext, address: Address, object: StoredObject): AnyObject {
  const siblings = presentSiblings(bucket, object);
  const context = bucket.encodeContext(address, contextOfRead(object));
  const presented = { key: '', ...siblings.at(-1)!, context, generation: object.generation, siblings };
  setOrFail(presented, 'key', () => bucket.present(address.key));
  if (siblings.length === 1) {
    setOrFail(presented, 'value', () => siblings[0]!.value);
    return setOrFail(presented, 'indexes', () => siblings[0]!.indexes);
  }
  setOrFail(presented, 'indexes', () => decodeEntries(entriesIn(object), bucket.binary));
  return setOrFail(presented, 'value', () => conflict(address.key, siblings.length));
}

/** An object's only value is what the caller of a get asked for, so the call fails if that cannot be decoded. */
export function presentRead(bucket: BucketContext, address: Address, object: MaybeObject): AnyObject | undefined {
  const presented = object && presentObject(bucket, address, object);
  return presented?.siblings.length === 1 ? Object.assign(presented, { value: presented.value }) : presented;
}

export function presentCopy(
  bucket: BucketContext,
  { object, entries, ...copy }: CopyContents,
): InspectedCopy<unknown, Key> {
  // A cell that covers a region is an entry without a term to show.
  const shown = entries.map((entry) => decodeEntry(entry, bucket.binary)).filter(({ term }) => term !== undefined);
  const siblings = object ? presentSiblings(bucket, object) : [];
  return { ...copy, siblings, entries: shown as InspectedCopy<unknown, Key>['entries'] };
}

export function conflict(key: ByteString, siblings: number): never {
  const advice = 'read siblings, and put the merged value with the context';
  throw new RingdexError('CONFLICT', `key ${show(toText(key))} has ${siblings} siblings: ${advice}`);
}

/**
 * A put is often given the `indexes` that a read returned. Those terms keep their origin, even if the object has changed
 * since or the put goes to another bucket. Each array of terms is remembered, so that a spread of `indexes` is known too.
 */
export const readFrom = new WeakMap<object, Content>();

function noteRead<Indexes extends object>(indexes: Indexes, sibling: Content): Indexes {
  if (/[dp]/.test(sibling.origins ?? ''))
    for (const terms of Object.values(indexes)) readFrom.set(terms as object, sibling);
  return indexes;
}

/** The siblings that these terms were read from, if some of their entries were derived or yielded. */
export function sourcesOf(indexes: unknown): Content[] {
  const sources: Content[] = [];
  for (const terms of isRecord(indexes) ? Object.values(indexes) : []) {
    const source = readFrom.get(terms as object);
    if (source && !sources.includes(source)) sources.push(source);
  }
  return sources;
}
