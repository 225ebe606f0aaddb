import { invalidArgument } from '../errors.js';
import { openToken, sealToken } from '../index/token.js';
import type { ObjectId } from './id.js';
import type { Stamp, StoredObject } from './record.js';

/** Which siblings a caller knows: all those up to a stamp, and the one that it wrote. */
export interface Context {
  readonly readUpTo: Stamp;
  readonly written: Stamp;
}

export function contextOfRead(object: StoredObject): Context {
  const { stamp } = object.siblings.at(-1) ?? object;
  return { readUpTo: stamp, written: stamp };
}

/** A writer has not seen the siblings that its put left standing. */
export function contextOfPut(object: StoredObject): Context {
  return { readUpTo: object.siblings.length > 1 ? 0 : object.stamp, written: object.stamp };
}

export function knows({ readUpTo, written }: Context, stamp: Stamp): boolean {
  return stamp <= readUpTo || stamp === written;
}

/** A context is tied to its cluster and key, because another's would discard siblings that nobody has read. */
export function encodeContext(clusterId: string, id: ObjectId, { readUpTo, written }: Context): string {
  return sealToken(clusterId + id, (readUpTo === written ? '' : '-') + written.toString(36));
}

export function decodeContext(clusterId: string, id: ObjectId, context: unknown, option: string): Context {
  const opened = openToken(clusterId + id, context);
  if (opened === 'damaged') throw invalidArgument(`${option} must be a context exactly as a get or put returned it`);
  if (opened === 'foreign') throw invalidArgument(`${option} was read from another key, bucket or cluster`);
  const stamp = Number.parseInt(opened.payload, 36);
  return { readUpTo: Math.max(0, stamp), written: Math.abs(stamp) };
}
