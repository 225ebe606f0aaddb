import { fromBytes } from '../../util/bytes.js';
import { messageOf, RingdexError, type WriteOutcome } from '../../util/errors.js';

export type IndexProblem =
  | { readonly kind: 'unknown_field_type'; readonly field: Uint8Array }
  | { readonly kind: 'field_parsing_failed'; readonly field: Uint8Array; readonly value: Uint8Array };

/** Why a request was refused. Where Riak has a word for it, that is the kind. */
export type Reason =
  | { readonly kind: 'no_type'; readonly type: string }
  | { readonly kind: 'zero_length'; readonly part: 'Type' | 'Bucket' | 'Key' }
  | { readonly kind: 'precommit_fail'; readonly problems: readonly IndexProblem[] }
  | { readonly kind: 'bad_query'; readonly problem: IndexProblem }
  | { readonly kind: 'bad_regex'; readonly regex: string }
  | { readonly kind: 'n_val_violation'; readonly nVal: number }
  | {
      readonly kind: 'unsatisfied';
      readonly quorum: 'r' | 'pr' | 'w' | 'pw' | 'dw';
      readonly wanted: number;
      readonly got: number;
    }
  | {
      readonly kind:
        | 'match_found'
        | 'modified'
        | 'notfound'
        | 'regex_on_integer'
        | 'timeout'
        | 'insufficient_vnodes_available'
        | 'too_large'
        | 'invalid'
        | 'invalid_index'
        | 'term_held'
        | 'unsupported'
        | 'unavailable'
        | 'failed';
    };

/** The only error that the service throws. Its message is in plain words, and each protocol adds Riak's wording. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  /** From a write that the store failed. */
  outcome: WriteOutcome | undefined;

  constructor(
    readonly reason: Reason,
    message: string = reason.kind,
  ) {
    super(message);
  }
}

export function invalid(message: string): Refusal {
  return new Refusal({ kind: 'invalid' }, message);
}

export function unsupported(feature: string): Refusal {
  return new Refusal({ kind: 'unsupported' }, `ringdex does not support ${feature}`);
}

export function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const { code, outcome } = error instanceof RingdexError ? error : { code: undefined, outcome: undefined };
  return Object.assign(refusalFor(code, messageOf(error)), { outcome });
}

function refusalFor(code: RingdexError['code'] | undefined, message: string): Refusal {
  switch (code) {
    case 'INVALID_ARGUMENT':
    case 'INVALID_INDEX':
    case 'INVALID_CONTINUATION':
    case 'ENCODING':
    case 'CONFLICT':
      return invalid(message);
    case 'LIMIT_EXCEEDED':
    case 'QUOTA_EXCEEDED':
      return new Refusal({ kind: 'too_large' }, message);
    case 'COVERAGE_INCOMPLETE':
      return new Refusal({ kind: 'insufficient_vnodes_available' }, message);
    case 'TIMEOUT':
      return new Refusal({ kind: 'timeout' }, message);
    case 'UNSUPPORTED':
      return new Refusal({ kind: 'unsupported' }, message);
    case 'QUORUM_UNMET':
    case 'ABORTED':
    case 'CLOSED':
      return new Refusal({ kind: 'unavailable' }, message);
    default:
      return new Refusal({ kind: 'failed' }, message);
  }
}

/** Prints a problem as Erlang would, such as `{unknown_field_type,<<"f">>}`. */
export function printProblem(problem: IndexProblem): string {
  const field = printBinary(problem.field);
  return `{${problem.kind},${problem.kind === 'unknown_field_type' ? field : `{${field},${printBinary(problem.value)}}`}}`;
}

const PRINTED_BYTES_MAX = 256;

export function printBinary(whole: Uint8Array): string {
  const bytes = whole.subarray(0, PRINTED_BYTES_MAX);
  const text = fromBytes(bytes);
  const inner = /^[ -~]+$/.test(text) ? JSON.stringify(text) : bytes.join(',');
  return `<<${inner}${bytes.length < whole.length ? '...' : ''}>>`;
}

export function hasCode(error: unknown, ...codes: RingdexError['code'][]): error is RingdexError {
  return error instanceof RingdexError && codes.includes(error.code);
}
