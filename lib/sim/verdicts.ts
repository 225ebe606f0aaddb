import { RingdexError } from '../errors.js';

/** Errors that are answers, not failures. */
export const VERDICTS: ReadonlySet<string | undefined> = new Set([
  undefined,
  'CONDITION_FAILED',
  'CONFLICT',
  'INVALID_INDEX',
  'LIMIT_EXCEEDED',
  'QUOTA_EXCEEDED',
]);

/** A failed call is in the history, and a refused change is no change. Anything else is a bug. */
export function tolerate(error: unknown): void {
  if (!(error instanceof RingdexError)) throw error;
}
