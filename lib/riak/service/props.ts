// Bucket props by Riak's names. A note is a prop of Riak's that the library has no name for. Each is kept among the
// bucket's props as JSON text, so it is saved, inherited from the type and reset as they are.
import { isDeepStrictEqual } from 'node:util';
import { RIAK_PREFIX } from '../../metadata/props.js';
import type { BucketProps } from '../../ringdex.js';
import { show } from '../../util/errors.js';
import { invalid, unsupported } from './refusal.js';
import type { RiakProps } from './types.js';

const NOTE_DEFAULTS: RiakProps = {
  basic_quorum: false,
  big_vclock: 50,
  node_confirms: 0,
  notfound_ok: true,
  old_vclock: 86_400,
  rw: 'quorum',
  small_vclock: 50,
  young_vclock: 20,
};

const FIXED: RiakProps = {
  chash_keyfun: { mod: 'riak_core_util', fun: 'chash_std_keyfun' },
  linkfun: { mod: 'riak_kv_wm_link_walker', fun: 'mapreduce_linkfun' },
  postcommit: [],
  precommit: [],
};

/** Props that turn on a feature that ringdex lacks. Each may be set only to the value that leaves it off. */
const UNSUPPORTED = new Map<string, readonly [feature: string, off?: unknown]>([
  ['precommit', ['commit hooks', []]],
  ['postcommit', ['commit hooks', []]],
  ['chash_keyfun', ['another hash function', FIXED.chash_keyfun]],
  ['linkfun', ['link walking', FIXED.linkfun]],
  ['search', ['search', false]],
  ['search_index', ['search', '_dont_index_']],
  ['datatype', ['data types']],
  ['hll_precision', ['data types']],
  ['backend', ['a choice of backend']],
  ['consistent', ["Riak's strongly consistent buckets", false]],
  ['write_once', ['write-once buckets', false]],
]);

const BOOLEANS = new Set(['allow_mult', 'basic_quorum', 'dvv_enabled', 'last_write_wins', 'notfound_ok']);
const COUNTS = new Set(['n_val', 'big_vclock', 'old_vclock', 'small_vclock', 'young_vclock']);
const STORED_QUORUMS = new Set(['r', 'pr', 'w', 'dw', 'pw']);
const QUORUMS = new Set([...STORED_QUORUMS, 'rw', 'node_confirms']);
/** These props are read-only. They are ignored and not refused, since clients send back what they read. */
const DESCRIPTIVE = new Set(['name', 'active', 'claimant']);

/** The store's defaults of `r` 1 and `dw` 0 promise what Riak's `quorum` does, and show as that unless they were set. */
export function presentProps(props: BucketProps, isDefaultType: boolean): RiakProps {
  const { nVal, allowMult, r, pr, w, dw, pw, keepChangesMs } = props;
  const notes = notesIn(props);
  const lastWriteWins = notes.last_write_wins === true && !allowMult;
  return {
    ...NOTE_DEFAULTS,
    ...FIXED,
    dvv_enabled: !isDefaultType,
    ...notes,
    n_val: nVal,
    allow_mult: lastWriteWins ? notes.allow_mult === true : allowMult,
    last_write_wins: lastWriteWins,
    r: r === 1 && notes.r !== 1 ? 'quorum' : r,
    pr,
    w,
    dw: dw === 0 && notes.dw !== 0 ? 'quorum' : dw,
    pw,
    // Riak has no such prop, so it shows only while the feed is on.
    ...(keepChangesMs && { keepChangesMs }),
  };
}

/** Checks each of `given`, and what they make together with the `current` props. An undefined one is left out. */
export function parseProps(given: RiakProps, current: RiakProps): Partial<BucketProps> {
  const stored: Record<string, unknown> = {};
  const notes = new Map<string, unknown>();
  for (const [name, raw] of Object.entries(given)) {
    if (raw === undefined || DESCRIPTIVE.has(name)) continue;
    const notSupported = UNSUPPORTED.get(name);
    if (notSupported && !isDeepStrictEqual(raw, notSupported[1]))
      throw unsupported(`${notSupported[0]} (the ${name} property)`);
    if (notSupported) continue;
    const value = parseValue(name, raw);
    if (name === 'n_val') stored.nVal = value;
    else if (STORED_QUORUMS.has(name) || name === 'keepChangesMs') stored[name] = value;
    else notes.set(name, value);
    if ((name === 'r' && value === 1) || (name === 'dw' && value === 0)) notes.set(name, value);
  }
  const next: RiakProps = { ...current, ...Object.fromEntries(notes) };
  if (next.last_write_wins === true && next.dvv_enabled === true) {
    throw invalid('last_write_wins cannot be true while dvv_enabled is');
  }
  // The library's `allowMult` says whether siblings are kept, and `last_write_wins` overrules `allow_mult` in that.
  if (notes.has('allow_mult') || next.last_write_wins !== current.last_write_wins) {
    stored.allowMult = next.allow_mult === true && next.last_write_wins !== true;
    notes.set('allow_mult', next.allow_mult).set('last_write_wins', next.last_write_wins);
  }
  return { ...stored, ...asProps(notes) };
}

function parseValue(name: string, value: unknown): unknown {
  const isCount = Number.isInteger(value) && (value as number) >= 0 && (value as number) < 2 ** 31;
  const refuse = (expected: string): never => {
    throw invalid(`${name} must be ${expected}, not ${show(value)}`);
  };
  if (BOOLEANS.has(name)) {
    if (value === true || value === 'true') return true;
    return value === false || value === 'false' ? false : refuse('true or false');
  }
  if (COUNTS.has(name) && !isCount) refuse('a non-negative integer');
  if (QUORUMS.has(name) && !isCount && value !== 'one' && value !== 'quorum' && value !== 'all') {
    refuse('an integer, "one", "quorum" or "all"');
  }
  return value;
}

function notesIn(props: BucketProps): RiakProps {
  const kept = Object.entries(props).filter(([name]) => name.startsWith(RIAK_PREFIX));
  return Object.fromEntries(kept.map(([name, text]) => [name.slice(RIAK_PREFIX.length), JSON.parse(text as string)]));
}

export function noteIn(props: BucketProps, name: string): unknown {
  const text = props[`${RIAK_PREFIX}${name}`];
  return text === undefined ? undefined : JSON.parse(text);
}

function asProps(notes: ReadonlyMap<string, unknown>): Partial<BucketProps> {
  return Object.fromEntries(Array.from(notes, ([name, value]) => [RIAK_PREFIX + name, JSON.stringify(value)]));
}
