import { invalidArgument } from '../util/errors.js';
import { openToken, sealToken } from '../util/token.js';
import type { ObjectId } from './address.js';
import { latestExpiry, type SeqNo, type StoredObject } from './record.js';

/** Which siblings a caller has seen: all those up to a sequence number, and the one that it wrote. */
export interface Context {
  readonly readUpTo: SeqNo;
  readonly written: SeqNo;
  /** When those siblings expire, or 0 for never. A put with this context keeps the expiry, even once they go. */
  readonly expiresAt: number;
}

export function contextOfRead(object: StoredObject): Context {
  const { seqNo } = object.siblings.at(-1) ?? object;
  return { readUpTo: seqNo, written: seqNo, expiresAt: latestExpiry(object.siblings) };
}

/** The context that a put returns. It does not cover the siblings that the put left, which the writer never saw. */
export function contextOfPut(object: StoredObject): Context {
  const { siblings, seqNo } = object;
  return { readUpTo: siblings.length > 1 ? 0 : seqNo, written: seqNo, expiresAt: latestExpiry(siblings.slice(-1)) };
}

export function knows({ readUpTo, written }: Context, seqNo: SeqNo): boolean {
  return seqNo <= readUpTo || seqNo === written;
}

/** A context is tied to its cluster and key, because one from elsewhere would discard siblings that nobody read. */
export function encodeContext(clusterId: string, id: ObjectId, { readUpTo, written, expiresAt }: Context): string {
  const expiry = expiresAt > 0 ? ` ${expiresAt.toString(36)}` : '';
  return sealToken(clusterId + id, (readUpTo === written ? '' : '-') + written.toString(36) + expiry);
}

export function decodeContext(clusterId: string, id: ObjectId, context: unknown, option: string): Context {
  const opened = openToken(clusterId + id, context);
  if (opened === 'damaged') throw invalidArgument(`${option} must be a context exactly as a get or put returned it`);
  if (opened === 'foreign') throw invalidArgument(`${option} was read from another key, bucket or cluster`);
  const [seqNo = 0, expiresAt = 0] = opened.payload.split(' ').map((part) => Number.parseInt(part, 36));
  return { readUpTo: Math.max(0, seqNo), written: Math.abs(seqNo), expiresAt };
}
