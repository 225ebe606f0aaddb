// Tells the errors that are answers from those that are failures, and both from bugs.
import { types } from 'node:util';
import { format } from 'node:util';
import { type ErrorCode, RingdexError } from '../util/errors.js';
import type { Call } from './checker/validate.js';
import type { HistoryEntry } from './history.js';
import type { Run } from './types.js';
import type { Operation } from './workload.js';

const REFUSALS_OF_WRITES = ['CONDITION_FAILED', 'CONFLICT', 'INVALID_INDEX', 'LIMIT_EXCEEDED', 'QUOTA_EXCEEDED'];
/** The codes with which a sound cluster may refuse each kind of call. A query may name an index whose build has failed. */
const REFUSALS: Partial<Record<HistoryEntry['kind'], readonly string[]>> = {
  get: ['QUOTA_EXCEEDED'],
  query: ['QUOTA_EXCEEDED', 'INVALID_INDEX'],
  // The feed may be off, or may no longer remember the cursor.
  changes: ['QUOTA_EXCEEDED', 'INVALID_ARGUMENT', 'INVALID_CONTINUATION'],
};

/** A refusal, such as of an unmet condition, is an answer and not a failure. */
export function hasFailed({ kind, error }: Call): boolean {
  return error !== undefined && !(REFUSALS[kind] ?? REFUSALS_OF_WRITES).includes(error);
}

/** Whether a run has an anomaly, or its scenario threw. */
export function isFailure({ anomalies, thrown }: Run): boolean {
  return anomalies.length > 0 || thrown !== undefined;
}

/**
 * Ignores a `RingdexError`, since a failed call is in the history and a refused change is no change. Any other error is
 * a bug, and is thrown again.
 */
export function rethrowIfBug(error: unknown): void {
  if (!(error instanceof RingdexError)) throw error;
}

/** These codes blame the caller. The workload's calls are well formed, so none of them may be given one. */
const CALLER_ERRORS: readonly ErrorCode[] = [
  'INVALID_ARGUMENT',
  'INVALID_CONTINUATION',
  'ENCODING',
  'UNSUPPORTED',
  'LOCKED',
];
const WRITES: readonly Operation['op'][] = ['put', 'putMany', 'update', 'delete', 'transaction'];

/** What is wrong with the error that a client's call was given, if anything is. */
export function problemWith(error: RingdexError, op: Operation['op'], isDamaged: boolean): string | undefined {
  if (CALLER_ERRORS.includes(error.code)) return 'although nothing was wrong with the call';
  if (error.code === 'CORRUPT' && !isDamaged) return 'although nothing had been corrupted';
  if (WRITES.includes(op) && error.outcome === undefined) return 'and no outcome';
  if (error.holder instanceof Uint8Array) return 'and gave the holder, whose key is text, as bytes';
  return undefined;
}

/** The file, line and column in the user's own code at which an error was made, if its stack shows them. */
export function siteOf(error: unknown): string | undefined {
  if (!(error instanceof Error) || error instanceof RingdexError) return undefined;
  const frame = error.stack?.match(/^\s+at .*:\d+:\d+/gm)?.find((line) => !/node:|node_modules/.test(line));
  return frame?.replace(/^\s+at (async )?(.*? \()?/, '');
}

export function describeThrown(error: unknown): string {
  const site = siteOf(error);
  return error instanceof Error || types.isNativeError(error)
    ? `${error.message.trimEnd()}${site ? `\n  at ${site}` : ''}`
    : format(error);
}
