// Tells the errors that are answers from those that are failures, and both from bugs.
import { RingdexError } from '../util/errors.js';
import type { HistoryEntry, RecordedEvent } from './history.js';

const REFUSALS_OF_WRITES = ['CONDITION_FAILED', 'CONFLICT', 'INVALID_INDEX', 'LIMIT_EXCEEDED', 'QUOTA_EXCEEDED'];
/** The codes with which a sound cluster may refuse each kind of call. A query may name an index whose build has failed. */
const REFUSALS: Partial<Record<HistoryEntry['kind'], readonly string[]>> = {
  get: ['QUOTA_EXCEEDED'],
  query: ['QUOTA_EXCEEDED', 'INVALID_INDEX'],
};

/** A refusal, such as of an unmet condition, is an answer and not a failure. */
export function hasFailed({ kind, error }: Exclude<HistoryEntry, RecordedEvent>): boolean {
  return error !== undefined && !(REFUSALS[kind] ?? REFUSALS_OF_WRITES).includes(error);
}

/** A failed call is in the history, and a refused change is no change. Anything else is a bug. */
export function tolerate(error: unknown): void {
  if (!(error instanceof RingdexError)) throw error;
}
