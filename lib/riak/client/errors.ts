import { type ErrorCode, RingdexError } from '../../util/errors.js';

/** What an error reply implies about trying again. */
interface Traits {
  /** Riak gives this error before any replica has stored a write. */
  readonly isBeforeWrite?: true;
  /** The error is this host's own, so another host may well answer. */
  readonly isHostOnly?: true;
  /** A node gives this error while it boots, and will go on doing so for some seconds. */
  readonly isBooting?: true;
}

type Rule = readonly [pattern: RegExp, code: ErrorCode, meaning: string, traits?: Traits];

const BEFORE_WRITE: Traits = { isBeforeWrite: true };
const HOST_ONLY: Traits = { isHostOnly: true };
const BOOTING: Traits = { isHostOnly: true, isBooting: true };

// Riak's errors are printed Erlang terms. The first rule that matches is taken. A pre-commit hook's error may quote
// anything, so its rules come first, led by the two forms in which a ringdex server refuses for a declared index.
const RULES: readonly Rule[] = [
  [/^\{precommit_fail,\{term_held,/, 'CONFLICT', 'a unique term is taken', BEFORE_WRITE],
  [/^\{precommit_fail,\{invalid_index,/, 'INVALID_INDEX', 'the object cannot be indexed', BEFORE_WRITE],
  [/^\{?precommit_fail/, 'INVALID_ARGUMENT', 'a pre-commit hook refused', BEFORE_WRITE],
  // Riak's own requests have codes below 100. A node takes connections before it has registered their handlers.
  [/^Unknown message code: \d\d?\b/, 'QUORUM_UNMET', 'the node is still starting', { ...BOOTING, ...BEFORE_WRITE }],
  [/^Unknown message code/, 'UNSUPPORTED', 'the host does not know the request', BEFORE_WRITE],
  [
    /\bno_type\b|^No bucket-type named/,
    'INVALID_ARGUMENT',
    'the bucket type does not exist or is not active',
    BEFORE_WRITE,
  ],
  [/_val_violation/, 'INVALID_ARGUMENT', "a quorum is above the bucket's nVal", BEFORE_WRITE],
  [/too_large|too_many_siblings|over the limit of/, 'LIMIT_EXCEEDED', "the object is over the cluster's limit"],
  [/indexes_not_supported/, 'UNSUPPORTED', "the bucket's backend has no secondary indexes"],
  [/^Security is enabled/, 'UNSUPPORTED', 'the cluster requires security', BEFORE_WRITE],
  [/insufficient_vnodes_available/, 'COVERAGE_INCOMPLETE', 'part of the ring has no primary that is up', HOST_ONLY],
  [/all_nodes_down/, 'QUORUM_UNMET', 'too few replicas are up', BOOTING],
  [/insufficient_vnodes/, 'QUORUM_UNMET', 'too few replicas are up', HOST_ONLY],
  [/_unsatisfied/, 'QUORUM_UNMET', 'too few replicas answered'],
  [/\boverload\b/, 'QUORUM_UNMET', 'the cluster is overloaded', HOST_ONLY],
  [/\btimeout\b/, 'TIMEOUT', 'the request timed out'],
];

const OTHER: Rule = [/^/, 'ABORTED', 'the request failed'];
const QUOTED_MAX = 500;

/** Turns the text of an error frame into the library's error. */
export function parseErrorReply(host: string, text: string): Traits & { readonly error: RingdexError } {
  const [, code, meaning, traits] = RULES.find(([pattern]) => pattern.test(text)) ?? OTHER;
  const message = `${meaning}: ${host} answered ${JSON.stringify(text.slice(0, QUOTED_MAX))}`;
  return { ...traits, error: new RingdexError(code, message) };
}
