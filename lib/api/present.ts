import { RingdexError, show } from '../errors.js';
import { decodeEntries } from '../index/entries.js';
import type { Address } from '../kv/address.js';
import { encodeContext } from '../object/context.js';
import type { StoredObject, Sibling as StoredSibling } from '../object/record.js';
import { decodeValue } from '../object/value.js';
import type { BucketObject, Key, PutResult, Sibling, StoredIndexes } from './object-types.js';
import type { Scope } from './scope.js';

export function presentSibling(scope: Scope, sibling: StoredSibling): Sibling<unknown, Key> {
  return {
    value: decodeValue(scope.encoding, sibling.value),
    indexes: decodeEntries(sibling.entries, scope.binary) as StoredIndexes<Key>,
    meta: Object.fromEntries(sibling.meta),
    contentType: sibling.contentType,
    lastModified: sibling.lastModified,
  };
}

export function presentWritten(scope: Scope, address: Address, object: StoredObject): PutResult {
  return {
    context: encodeContext(scope.engine.control.clusterId, address.id, object),
    generation: object.generation,
    lastModified: object.siblings.at(-1)!.lastModified,
  };
}

export function presentObject(scope: Scope, address: Address, object: StoredObject): BucketObject<unknown, Key> {
  const siblings = object.siblings.map((sibling) => presentSibling(scope, sibling));
  const key = scope.present(address.key);
  const presented = { key, ...siblings.at(-1)!, ...presentWritten(scope, address, object), siblings };
  if (siblings.length === 1) return presented;
  const entries = [...new Set(object.siblings.flatMap((sibling) => sibling.entries))].sort();
  presented.indexes = decodeEntries(entries, scope.binary) as StoredIndexes<Key>;
  return withConflict(presented, key, siblings.length);
}

/** Makes reading `value` throw. It is not enumerable, so printing or copying the object still works. */
export function withConflict<Found extends object>(found: Found, key: Key, count: number): Found {
  const get = (): never => {
    const advice = 'read siblings, and put the merged value with the context';
    throw new RingdexError('CONFLICT', `key ${show(String(key))} has ${count} siblings: ${advice}`);
  };
  return Object.defineProperty(found, 'value', { get, enumerable: false });
}
