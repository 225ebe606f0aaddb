import { types } from 'node:util';

/** The stable part of an error. Messages may change between releases; codes do not. */
export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'INVALID_INDEX'
  | 'INVALID_CONTINUATION'
  | 'LIMIT_EXCEEDED'
  | 'COVERAGE_INCOMPLETE'
  | 'QUORUM_UNMET'
  | 'TIMEOUT'
  | 'ABORTED'
  | 'CONFLICT'
  | 'CONDITION_FAILED'
  | 'QUOTA_EXCEEDED'
  | 'ENCODING'
  | 'LOCKED'
  | 'CLOSED'
  | 'CORRUPT'
  | 'IO_ERROR'
  | 'UNSUPPORTED';

/**
 * `'not-applied'` means that the call changed nothing. `'unknown'` means that some replica may have stored the write,
 * so it may yet take effect, or that a call of many writes has made some of them.
 */
export type WriteOutcome = 'not-applied' | 'unknown';

export interface ErrorDetails {
  readonly cause?: unknown;
  readonly partitions?: readonly number[];
  readonly outcome?: WriteOutcome;
}

/** Every failure that ringdex reports. */
export class RingdexError extends Error {
  override readonly name = 'RingdexError';
  readonly code: ErrorCode;
  /** The partitions that could not be answered, ascending. */
  declare partitions?: readonly number[];
  /** Set on every error from a write. */
  declare outcome?: WriteOutcome;
  /** From `putMany`: how many objects were stored. */
  declare written?: number;
  /** From a unique index: the key that holds the term. */
  declare holder?: string | Uint8Array;
  /** From `putMany` and jobs: the keys whose writes failed. A job lists up to 1,000. */
  declare failedKeys?: readonly (string | Uint8Array)[];
  /** From `putMany`: those of `failedKeys` that may have been stored all the same. */
  declare unknownKeys?: readonly (string | Uint8Array)[];

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, details);
  }
}

export function invalidArgument(message: string): RingdexError {
  return new RingdexError('INVALID_ARGUMENT', message);
}

export function messageOf(error: unknown): string {
  // Under jest, the errors of Node's own modules belong to another realm.
  return error instanceof Error || types.isNativeError(error) ? error.message : String(error);
}

/** A short rendering of a caller's value, for a message. */
export function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value);
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return String(value).slice(0, 60);
  if (Array.isArray(value)) return 'an array';
  const kind = (value.constructor as { name?: string } | undefined)?.name;
  return kind === undefined || kind === 'Object' ? 'an object' : `an instance of ${kind}`;
}

/** An invariant of the store has been broken, which is a bug in ringdex. No code retries this error or hides it. */
export class InvariantError extends Error {
  override readonly name = 'InvariantError';
}

/** Checks an invariant, in production too. A failure is also a process warning, so that no caller's `catch` can hide it. */
export function assert(holds: unknown, invariant: string): asserts holds {
  if (holds) return;
  const error = new InvariantError(`ringdex has a bug, and broke its invariant that ${invariant}`);
  process.emitWarning(error);
  throw error;
}

/** Call with the errors of work that ran together, before choosing one to report. A broken invariant goes before all. */
export function throwIfInvariant(errors: readonly unknown[]): void {
  for (const error of errors) if (error instanceof InvariantError) throw error;
}

/** Use this in place of an empty `catch`. It ignores a failure of the cluster, and lets a bug through. */
export function ignoreFailure(error: unknown): void {
  if (!(error instanceof RingdexError)) throw error;
}

/** Whether an error passes with the outage that caused it, so that work without a deadline can wait and try again. */
export function isTransient(error: unknown): error is RingdexError {
  return error instanceof RingdexError && ['COVERAGE_INCOMPLETE', 'QUORUM_UNMET', 'TIMEOUT'].includes(error.code);
}

/** The result of `work`, or undefined if it refuses its input. */
export function unlessRefused<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    ignoreFailure(error);
    return undefined;
  }
}

/** Lists partitions for a message, which stays short however many there are. */
export function listed(numbers: readonly number[]): string {
  const shown = numbers.slice(0, 32).join(', ');
  return numbers.length > 32 ? `${shown} and ${numbers.length - 32} more` : shown;
}

/** Says what became of a write, unless its error does already. Several writes may share an error, so it is copied. */
export function withOutcome(error: unknown, wasSent: boolean): unknown {
  if (!(error instanceof RingdexError) || error.outcome) return error;
  const own = new RingdexError(error.code, error.message, { cause: error.cause });
  return Object.assign(own, error, { outcome: wasSent ? 'unknown' : 'not-applied' });
}
