import { invalidArgument } from '../errors.js';
import { openToken, sealToken } from '../index/token.js';
import type { ObjectId } from './id.js';
import type { Stamp, StoredObject } from './record.js';

/** The highest sibling stamp: a reader has seen every sibling up to it. */
export function seenStamp(object: StoredObject): Stamp {
  return object.siblings.at(-1)?.stamp ?? object.stamp;
}

/** A context is tied to its cluster and key, because another's would discard siblings that nobody has read. */
export function encodeContext(clusterId: string, id: ObjectId, object: StoredObject): string {
  return sealToken(clusterId + id, seenStamp(object).toString(36));
}

export function decodeContext(clusterId: string, id: ObjectId, context: unknown, option: string): Stamp {
  const opened = openToken(clusterId + id, context);
  if (opened === 'damaged') throw invalidArgument(`${option} must be a context exactly as a get or put returned it`);
  if (opened === 'foreign') throw invalidArgument(`${option} was read from another key, bucket or cluster`);
  return Number.parseInt(opened.payload, 36);
}
