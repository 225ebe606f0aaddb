import { invalidArgument, RingdexError, show } from '../util/errors.js';
import type { BucketProps } from './types.js';

export const DEFAULT_PROPS: BucketProps = { nVal: 3, allowMult: false, r: 1, pr: 0, w: 'quorum', dw: 0, pw: 0 };
export const QUORUM_NAMES = ['r', 'pr', 'w', 'dw', 'pw'] as const;
/** What the name of a prop starts with if only Riak's protocols have a use for it. */
export const RIAK_PREFIX = 'riak.';
/** Props are written with every save of the metadata, so they must stay small. */
const RIAK_BYTES_MAX = 64 << 10;

/** The count that a quorum stands for. Throws unless it is one that `nVal` replicas can meet. */
export function resolveQuorum(name: (typeof QUORUM_NAMES)[number], quorum: unknown, nVal: number): number {
  if (quorum === 'quorum') return Math.floor(nVal / 2) + 1;
  if (quorum === 'one') return 1;
  if (quorum === 'all') return nVal;
  const least = name === 'r' || name === 'w' ? 1 : 0;
  if (typeof quorum !== 'number' || !Number.isInteger(quorum) || quorum < least) {
    throw invalidArgument(`${name} must be 'one', 'quorum', 'all' or an integer from ${least}, not ${show(quorum)}`);
  }
  if (quorum > nVal) throw invalidArgument(`${name} is ${quorum}, above the bucket's nVal of ${nVal}`);
  return quorum;
}

export function checkProps(props: BucketProps, ringSize: number): void {
  const { nVal, allowMult } = props;
  if (!Number.isInteger(nVal) || nVal < 1 || nVal > ringSize) {
    throw invalidArgument(`nVal must be an integer from 1 to the ring size, ${ringSize}, not ${show(nVal)}`);
  }
  if (typeof allowMult !== 'boolean') throw invalidArgument(`allowMult must be true or false, not ${show(allowMult)}`);
  checkTtl(props.ttlMs ?? null);
  checkSpan(props.keepChangesMs ?? null, 'keepChangesMs', 'no change feed');
  for (const name of QUORUM_NAMES) resolveQuorum(name, props[name], nVal);
  checkRiakProps(props);
}

function checkRiakProps(props: BucketProps): void {
  let bytes = 0;
  for (const [name, text] of Object.entries(props)) {
    if (!name.startsWith(RIAK_PREFIX)) continue;
    if (!isJsonText(text)) throw invalidArgument(`the prop ${show(name)} must be JSON text, not ${show(text)}`);
    bytes += Buffer.byteLength(name) + Buffer.byteLength(text);
  }
  if (bytes <= RIAK_BYTES_MAX) return;
  const message = `the custom props of a bucket take ${bytes} bytes, over the limit of ${RIAK_BYTES_MAX}`;
  throw new RingdexError('LIMIT_EXCEEDED', message);
}

function isJsonText(text: unknown): text is string {
  try {
    return typeof text === 'string' && JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

/** A thousand years, which keeps every expiry an exact number. */
const TTL_MS_MAX = 1000 * 365 * 86_400_000;

export function checkTtl(ttlMs: unknown): void {
  checkSpan(ttlMs, 'ttlMs', 'never');
}

function checkSpan(ms: unknown, name: string, meaningOfNull: string): void {
  if (ms === null || (typeof ms === 'number' && ms > 0 && ms <= TTL_MS_MAX)) return;
  throw invalidArgument(
    `${name} must be a positive number of milliseconds, or null for ${meaningOfNull}, not ${show(ms)}`,
  );
}
