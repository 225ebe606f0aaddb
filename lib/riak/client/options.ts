// Which options a portable bucket takes, and the refusal of those that only the embedded store has.
import { checkOptions, type Checks, checksLater, isRecord, WAIT_CHECKS } from '../../api/check.js';
import { QUERY_CHECKS } from '../../api/selection.js';
import { CONDITION_CHECKS } from '../../api/writes.js';
import { type QUORUM_NAMES, resolveQuorum } from '../../metadata/props.js';
import type { Quorum } from '../../metadata/types.js';
import { ENCODINGS } from '../../object/value.js';
import { RingdexError } from '../../util/errors.js';
import { QUORUM_CODES } from '../pb/schema.js';
import * as is from '../../api/is.js';

/** These options ask for nothing when they are false, so false is allowed. */
const SWITCHES = new Set(['ifAbsent', 'reverse', 'allowPartial', 'distinct', 'values', 'metadata']);
/** These options are refused even when undefined, since the caller meant the write to be conditional. */
const CONDITIONS = new Set(['ifUnchanged', 'if']);

export function unsupported(what: string, why = 'it needs the embedded store'): RingdexError {
  return new RingdexError('UNSUPPORTED', `${what} is not supported on Riak: ${why}`);
}

export function eventual(value: unknown, name: string): void {
  is.consistency(value, name);
  if (value === 'current') throw unsupported("consistency 'current'", 'its reads can miss acknowledged writes');
}

function quorum(value: unknown, name: string): void {
  resolveQuorum(name as (typeof QUORUM_NAMES)[number], value, Infinity);
}

/** A huge count is capped so that it cannot be taken for a word's code. Riak then refuses it as above n_val. */
export function encodeQuorum(given: Quorum | undefined): number | undefined {
  return typeof given === 'string' ? QUORUM_CODES[given] : given && Math.min(given, 2 ** 31);
}

const WRITE: Checks = { w: quorum, dw: quorum, pw: quorum, ...WAIT_CHECKS };
const CONTENT: Checks = { ...checksLater(['indexes', 'meta']), contentType: is.text, context: is.checkedLater };
const GET: Checks = { r: quorum, pr: quorum, consistency: eventual, ...WAIT_CHECKS };
const CONDITION = ['index', 'eq', 'prefix', 'gt', 'gte', 'lt', 'lte', 'termRegex'];
const PAGING: Checks = { limit: is.integer(1), continuation: is.checkedLater };
const QUERY: Checks = { ...checksLater(CONDITION), ...PAGING, consistency: eventual, ...WAIT_CHECKS };

const CHECKS = {
  bucket: {
    type: is.checkedLater,
    encoding: is.oneOf(...ENCODINGS),
    binary: is.boolean,
    indexes: is.callable,
  },
  get: GET,
  getMany: GET,
  put: { ...CONTENT, ...WRITE },
  delete: { context: is.checkedLater, ...WRITE },
  putMany: { onProgress: is.callable, onError: is.callable, concurrency: is.integer(1), ...WRITE },
  'an item of putMany': { key: is.checkedLater, value: is.checkedLater, ...CONTENT },
  query: QUERY,
  'a streamed query': QUERY,
} satisfies Record<string, Checks>;

const EMBEDDED_OPTIONS = new Set(['quota', 'ttlMs', ...Object.keys({ ...QUERY_CHECKS, ...CONDITION_CHECKS })]);
for (const name of Object.values(CHECKS).flatMap(Object.keys)) EMBEDDED_OPTIONS.delete(name);

/** An option of the embedded store is `UNSUPPORTED`; one that neither store has is `INVALID_ARGUMENT`. */
export function checkPortable(subject: keyof typeof CHECKS, given: unknown): void {
  if (!isRecord(given)) return checkOptions(subject, given, CHECKS[subject]);
  const portable = Object.entries(given).filter(([name, value]) => {
    if (!EMBEDDED_OPTIONS.has(name)) return true;
    if (value === undefined ? !CONDITIONS.has(name) : value === false && SWITCHES.has(name)) return false;
    const isCondition = name.startsWith('if');
    throw unsupported(`the option ${name} of ${subject}`, isCondition ? 'it has no atomic conditions' : undefined);
  });
  checkOptions(subject, Object.fromEntries(portable), CHECKS[subject]);
}

/** Adds the embedded store's other methods to a class. Each fails with `UNSUPPORTED`, by rejecting if it is async. */
export function refuseMethods(prototype: object, rejecting: readonly string[], throwing: readonly string[]): void {
  for (const name of [...rejecting, ...throwing]) {
    const value = (): Promise<never> => {
      if (throwing.includes(name)) throw unsupported(`${name}()`);
      return Promise.reject(unsupported(`${name}()`));
    };
    Object.defineProperty(prototype, name, { value, configurable: true, writable: true });
  }
}
