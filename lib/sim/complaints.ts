import type { ErrorCode, RingdexError } from '../util/errors.js';
import type { Operation } from './workload.js';

/** The workload's calls are well formed, so these would blame the caller for nothing. */
const BLAMING: readonly ErrorCode[] = ['INVALID_ARGUMENT', 'INVALID_CONTINUATION', 'ENCODING', 'UNSUPPORTED', 'LOCKED'];
const WRITES: readonly Operation['op'][] = ['put', 'putMany', 'update', 'delete'];

/** What is wrong with the error that a client's call was given, if anything is. */
export function complaintAbout(error: RingdexError, op: Operation['op'], isDamaged: boolean): string | undefined {
  if (BLAMING.includes(error.code)) return 'although nothing was wrong with the call';
  if (error.code === 'CORRUPT' && !isDamaged) return 'although nothing had been corrupted';
  if (WRITES.includes(op) && error.outcome === undefined) return 'and no outcome';
  if (error.holder instanceof Uint8Array) return 'and gave the holder, whose key is text, as bytes';
  return undefined;
}
