import { type ByteString, toText } from '../util/bytes.js';
import { RingdexError, show } from '../util/errors.js';
import { decodeEntries } from '../index/entries.js';
import type { Address } from '../object/address.js';
import { contextOfPut, contextOfRead, encodeContext } from '../object/context.js';
import { byWallClock } from '../object/expiry.js';
import { entriesIn, type StoredObject, type Sibling as StoredSibling } from '../object/record.js';
import { decodeValue } from '../object/value.js';
import type { BucketObject, Key, PutResult, Sibling } from './object-types.js';
import { noteRead } from './passed-back.js';
import type { Scope } from './bucket-context.js';
import { WIRE } from './wire.js';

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
export function presentSibling(scope: Scope, sibling: StoredSibling): Sibling<unknown, Key> {
  const { contentType, lastModified } = sibling;
  const presented = {
    value: undefined as unknown,
    indexes: {},
    meta: Object.fromEntries(sibling.meta),
    contentType,
    lastModified,
    ...(sibling.expiresAt !== 0 && { expiresAt: sibling.expiresAt }),
  };
  if (scope.isWire)
    Object.assign(presented, { [WIRE]: { seqNo: sibling.seqNo, attributes: sibling.attributes ?? [] } });
  setOrFail(presented, 'value', () => decodeValue(scope.encoding, sibling.value));
  return setOrFail(presented, 'indexes', () => noteRead(decodeEntries(sibling.entries, scope.binary), sibling));
}

/** For an object as it is stored. A scan has already put the expiries of its objects by the wall clock. */
export function presentSiblings(scope: Scope, object: StoredObject): Sibling<unknown, Key>[] {
  return byWallClock(object, scope.engine.control.time.offsetMs).siblings.map((one) => presentSibling(scope, one));
}

export function presentWritten(scope: Scope, address: Address, object: StoredObject): PutResult {
  return {
    context: encodeContext(scope.engine.control.clusterId, address.id, contextOfPut(object)),
    generation: object.generation,
    lastModified: object.siblings.at(-1)!.lastModified,
  };
}

export function presentObject(scope: Scope, address: Address, object: StoredObject): BucketObject<unknown, Key> {
  const siblings = presentSiblings(scope, object);
  const context = encodeContext(scope.engine.control.clusterId, address.id, contextOfRead(object));
  const presented = { key: '', ...siblings.at(-1)!, context, generation: object.generation, siblings };
  setOrFail(presented, 'key', () => scope.present(address.key));
  if (siblings.length === 1) {
    // An object's only value is what the caller asked for, so the call fails if it cannot be decoded.
    presented.value = siblings[0]!.value;
    return setOrFail(presented, 'indexes', () => siblings[0]!.indexes);
  }
  setOrFail(presented, 'indexes', () => decodeEntries(entriesIn(object), scope.binary));
  return setOrFail(presented, 'value', () => conflict(address.key, siblings.length));
}

export function conflict(key: ByteString, siblings: number): never {
  const advice = 'read siblings, and put the merged value with the context';
  throw new RingdexError('CONFLICT', `key ${show(toText(key))} has ${siblings} siblings: ${advice}`);
}
