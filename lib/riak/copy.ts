import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import type { Bucket } from '../api/bucket-types.js';
import { type Started, writeAll } from '../api/write-all.js';
import { type Checks, callable, checkOptions, integer, WAIT_CHECKS } from '../api/check.js';
import type { Key } from '../api/object-types.js';
import { WIRE, type WireBucket, type WirePutOptions } from '../api/wire.js';
import { asBuffer, toOutput } from '../bytes.js';
import { invalidArgument, messageOf, RingdexError, show } from '../errors.js';
import { keyOf } from '../index/span.js';
import { RemoteBucket } from './client/bucket.js';
import { checkPortable } from './client/options.js';
import { Scan } from './client/scan.js';
import type { PortableBucket, PortablePutOptions, PortableRequestOptions, PortableSibling } from './client/types.js';
import { preparePut } from './client/writes.js';

export interface CopyResult {
  /** Objects that were written to the target. */
  readonly copied: number;
  /** Objects that the target already held just so. */
  readonly unchanged: number;
}

/** `timeoutMs` is for each read and write. */
export interface CopyOptions extends PortableRequestOptions {
  /** Called after each object. */
  readonly onProgress?: ((progress: CopyResult) => void) | undefined;
  /** How many objects may be under way at once. The default is 32. */
  readonly concurrency?: number | undefined;
}

type AnyBucket = PortableBucket<unknown, Key>;
type AnySibling = PortableSibling<unknown, Key> & WirePutOptions & { readonly expiresAt?: number | undefined };

/** A put takes the time that is left, so a copy expires later than its source by as long as the put took to start. */
const EXPIRY_SLACK_MS = 1000;

const CHECKS: Checks = { onProgress: callable, concurrency: integer(1), ...WAIT_CHECKS };

/**
 * Makes each of the source's objects the same in the target: its siblings, with their values, entries, meta, content
 * types and expiry. Other keys of the target stay. It stops at the first failure, and running it again writes only
 * what differs. Bytes are copied as they are stored, whatever the handles' encodings.
 */
export async function copyBucket<Value>(
  from: PortableBucket<Value, Key>,
  to: PortableBucket<Value, Key>,
  options: CopyOptions = {},
): Promise<CopyResult> {
  checkBucket(from, 'the source');
  checkBucket(to, 'the target');
  checkOptions('copyBucket', options, CHECKS);
  const { onProgress, concurrency = 32, timeoutMs, signal } = options;
  const request = { timeoutMs, signal };
  const [source, target] = rawPair(from, to);
  const totals = { copied: 0, unchanged: 0 };
  const copy = async (key: Key): Promise<void> => {
    const outcome = await copyObject(source, target, key, request);
    if (outcome === undefined) return;
    totals[outcome] += 1;
    onProgress?.({ ...totals });
  };
  try {
    await writeAll(keysOf(source, request), ({ key }): Started => ({ done: copy(key), bytes: 0 }), { concurrency });
  } catch (error) {
    throw stopped(error as RingdexError, totals);
  }
  return totals;
}

function checkBucket(given: unknown, subject: string): void {
  if (typeof (given as Partial<AnyBucket> | undefined)?.putMany === 'function') return;
  throw invalidArgument(`${subject} of copyBucket must be a bucket, not ${show(given)}`);
}

/** A user's wrapper around a bucket has no raw twin, and the other side must then decode values as it does. */
function rawPair(from: AnyBucket, to: AnyBucket): [AnyBucket, AnyBucket] {
  const [source, target] = [from, to].map((bucket): AnyBucket | undefined => {
    const remote = RemoteBucket.remoteOf(bucket);
    return remote ? new RemoteBucket(remote.raw()) : (bucket as Partial<WireBucket>)[WIRE]?.();
  });
  return source && target ? [source, target] : [from, to];
}

/** Riak's deleted keys may stay in, since each key is about to be read. */
async function* keysOf(bucket: AnyBucket, request: PortableRequestOptions): AsyncGenerator<{ key: Key }> {
  const query = { index: '$bucket', ...request };
  const remote = RemoteBucket.remoteOf(bucket);
  if (!remote) return yield* bucket.stream(query);
  for (const scan = new Scan(remote, query); !scan.isDone; scan.deadline.renew()) {
    const rows = await remote.pool.run(() => scan.nextWithDeleted(Infinity));
    for (const row of rows) yield { key: toOutput(keyOf(row), remote.binary) };
  }
}

/** Undefined if the object has gone since it was listed. Whatever is refused is refused before any write. */
async function copyObject(
  from: AnyBucket,
  to: AnyBucket,
  key: Key,
  request: PortableRequestOptions,
): Promise<keyof CopyResult | undefined> {
  const [source, target] = await Promise.all([from.get(key, request), to.get(key, request)]);
  const now = Date.now();
  const siblings = ((source?.siblings ?? []) as AnySibling[]).filter(({ expiresAt }) => !expiresAt || expiresAt > now);
  if (siblings.length === 0) return undefined;
  if (target && areSame(siblings, target.siblings)) return 'unchanged';
  const remote = RemoteBucket.remoteOf(to);
  for (const sibling of remote ? siblings : []) {
    const options = optionsOf(sibling, to);
    checkPortable('put', options);
    preparePut(remote!, key, sibling.value, options);
  }
  if (siblings.length > 1 && !(await keepsSiblings(to, request))) {
    throw new RingdexError('UNSUPPORTED', `it has ${siblings.length} siblings, and the target's allowMult is false`);
  }
  // The first replaces all that the target held, and the others, with no context, stand beside it.
  for (const [at, sibling] of siblings.entries()) {
    const context = at === 0 ? target?.context : undefined;
    await to.put(key, sibling.value, { ...optionsOf(sibling, to), ...request, context });
  }
  if (!target || !areSame(siblings.map(withoutIndexes), target.siblings.map(withoutIndexes))) return 'copied';
  // Only a write tells whether the entries that differed are those that the target derives for itself.
  return areSame(target.siblings, (await to.get(key, request))?.siblings ?? []) ? 'unchanged' : 'copied';
}

function withoutIndexes(sibling: AnySibling): AnySibling {
  return { ...sibling, indexes: {}, [WIRE]: sibling[WIRE] };
}

function optionsOf(sibling: AnySibling, to: AnyBucket): PortablePutOptions {
  const { indexes, meta, contentType, expiresAt, [WIRE]: wire } = sibling;
  return {
    indexes,
    meta,
    contentType,
    // An embedded target may have a default expiry, which must not reach an object that has none.
    ...(WIRE in to && { ttlMs: null }),
    ...(expiresAt && { ttlMs: Math.max(1, Math.ceil(expiresAt - Date.now())) }),
    ...(wire?.attributes.length && { [WIRE]: { attributes: wire.attributes } }),
  };
}

/** Order is left out, since siblings written within one tick of Riak's clocks have none. */
function areSame(wanted: readonly AnySibling[], held: readonly AnySibling[]): boolean {
  const unmatched = held.map(essenceOf).sort(bySoonest);
  for (const { expiresAt, rest } of wanted.map(essenceOf).sort(bySoonest)) {
    const at = unmatched.findIndex(
      (other) => Math.abs(other.expiresAt - expiresAt) <= EXPIRY_SLACK_MS && isDeepStrictEqual(rest, other.rest),
    );
    if (at < 0) return false;
    unmatched.splice(at, 1);
  }
  return unmatched.length === 0;
}

interface Essence {
  /** 0 for never. */
  readonly expiresAt: number;
  readonly rest: unknown;
}

function bySoonest(one: Essence, other: Essence): number {
  return one.expiresAt - other.expiresAt;
}

/** Terms are compared as bytes, since only one of the handles may be binary. */
function essenceOf(sibling: AnySibling): Essence {
  const { value, meta, contentType, expiresAt } = sibling;
  const indexes = Object.entries(sibling.indexes as Record<string, unknown>).map(([name, terms]) => [
    name,
    [terms].flat().map((term) => (typeof term === 'string' ? Buffer.from(term) : term)),
  ]);
  return { expiresAt: expiresAt ?? 0, rest: [value, meta, contentType, indexes, sibling[WIRE]?.attributes ?? []] };
}

/** Whether a bucket of either kind has `allowMult`. */
export async function keepsSiblings(bucket: AnyBucket, request: PortableRequestOptions = {}): Promise<boolean> {
  const remote = RemoteBucket.remoteOf(bucket);
  if (!remote) return (await (bucket as Bucket<unknown, Key>).props()).allowMult;
  const { allowMult, lastWriteWins } = await remote.pool.run(() => remote.props(remote.pool.deadline(request)));
  return allowMult === true && !lastWriteWins;
}

function readable(key: Key): Key {
  return typeof key !== 'string' && isUtf8(key) ? asBuffer(key).toString() : key;
}

function stopped(error: RingdexError, { copied }: CopyResult): RingdexError {
  const { code, cause, outcome } = error;
  const failedKeys = (error.failedKeys ?? []).map(readable);
  const where = failedKeys.length === 0 ? '' : ` at key ${show(String(failedKeys[0]))}`;
  const message = `the copy stopped${where}, with ${copied} copied: ${messageOf(cause)}`;
  return Object.assign(new RingdexError(code, message, { cause, outcome }), { written: copied, failedKeys });
}
