import { type ErrorCode, RingdexError } from '../../util/errors.js';

interface Rule {
  readonly pattern: RegExp;
  readonly code: ErrorCode;
  readonly meaning: string;
  /** Riak refuses so before any replica has stored a write. */
  readonly isEarly?: true;
  /** Another host may well answer. */
  readonly isLocal?: true;
  /** A node answers so while it boots, and will go on doing so for some seconds. */
  readonly isUnready?: true;
}

// Riak's errors are printed Erlang terms. A pre-commit hook's may quote anything, so it comes first, after
// the two forms of it in which a ringdex server refuses for a declared index.
const RULES: readonly Rule[] = [
  { pattern: /^\{precommit_fail,\{term_held,/, code: 'CONFLICT', meaning: 'a unique term is taken', isEarly: true },
  {
    pattern: /^\{precommit_fail,\{invalid_index,/,
    code: 'INVALID_INDEX',
    meaning: 'the object cannot be indexed',
    isEarly: true,
  },
  { pattern: /^\{?precommit_fail/, code: 'INVALID_ARGUMENT', meaning: 'a pre-commit hook refused', isEarly: true },
  // Riak's own requests have codes below 100. A node takes connections before it has registered their handlers.
  {
    pattern: /^Unknown message code: \d\d?\b/,
    code: 'QUORUM_UNMET',
    meaning: 'the node is still starting',
    isEarly: true,
    isLocal: true,
    isUnready: true,
  },
  {
    pattern: /^Unknown message code/,
    code: 'UNSUPPORTED',
    meaning: 'the host does not know the request',
    isEarly: true,
  },
  {
    pattern: /\bno_type\b|^No bucket-type named/,
    code: 'INVALID_ARGUMENT',
    meaning: 'the bucket type does not exist or is not active',
    isEarly: true,
  },
  {
    pattern: /_val_violation/,
    code: 'INVALID_ARGUMENT',
    meaning: "a quorum is above the bucket's nVal",
    isEarly: true,
  },
  {
    pattern: /too_large|too_many_siblings|over the limit of/,
    code: 'LIMIT_EXCEEDED',
    meaning: "the object is over the cluster's limit",
  },
  { pattern: /indexes_not_supported/, code: 'UNSUPPORTED', meaning: "the bucket's backend has no secondary indexes" },
  { pattern: /^Security is enabled/, code: 'UNSUPPORTED', meaning: 'the cluster requires security', isEarly: true },
  {
    pattern: /insufficient_vnodes_available/,
    code: 'COVERAGE_INCOMPLETE',
    meaning: 'part of the ring has no primary that is up',
    isLocal: true,
  },
  {
    pattern: /all_nodes_down/,
    code: 'QUORUM_UNMET',
    meaning: 'too few replicas are up',
    isLocal: true,
    isUnready: true,
  },
  {
    pattern: /insufficient_vnodes/,
    code: 'QUORUM_UNMET',
    meaning: 'too few replicas are up',
    isLocal: true,
  },
  { pattern: /_unsatisfied/, code: 'QUORUM_UNMET', meaning: 'too few replicas answered' },
  { pattern: /\boverload\b/, code: 'QUORUM_UNMET', meaning: 'the cluster is overloaded', isLocal: true },
  { pattern: /\btimeout\b/, code: 'TIMEOUT', meaning: 'the request timed out' },
];

const OTHER: Omit<Rule, 'pattern'> = { code: 'ABORTED', meaning: 'the request failed' };
const QUOTED_MAX = 500;

export interface Refusal {
  readonly error: RingdexError;
  readonly isEarly: boolean;
  readonly isLocal: boolean;
  readonly isUnready: boolean;
}

/** What the text of an error frame means. */
export function readRefusal(host: string, text: string): Refusal {
  const {
    code,
    meaning,
    isEarly = false,
    isLocal = false,
    isUnready = false,
  } = RULES.find(({ pattern }) => pattern.test(text)) ?? OTHER;
  const message = `${meaning}: ${host} answered ${JSON.stringify(text.slice(0, QUOTED_MAX))}`;
  return { error: new RingdexError(code, message), isEarly, isLocal, isUnready };
}

/** The error of a write that was never sent, unless it already says otherwise. */
export function asNotApplied(error: unknown): unknown {
  if (error instanceof RingdexError) error.outcome ??= 'not-applied';
  return error;
}
