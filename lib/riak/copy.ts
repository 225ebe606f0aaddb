import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import type { Bucket } from '../api/bucket-types.js';
import { checkOptions, type Checks, parseKey, WAIT_CHECKS } from '../api/check.js';
import * as is from '../api/is.js';
import type { Key } from '../api/object-types.js';
import type { PortableBucket, PortablePutOptions, PortableRequestOptions } from '../api/portable-types.js';
import { kindOf } from '../index/term.js';
import { type StartedWrite, writeAll } from '../kv/bulk.js';
import { asBuffer, type ByteString, toOutput } from '../util/bytes.js';
import { invalidArgument, messageOf, RingdexError, show, throwIfInvariant } from '../util/errors.js';
import { RemoteBucket } from './client/bucket.js';
import { type CopiedSibling, getWithExtras, isRingdexServer, listKeys, showsExtras } from './client/copy-source.js';
import type { RemoteContext } from './client/remote.js';
import { preparePut } from './client/writes.js';

export interface CopyResult {
  /** Objects that were written to the target. */
  readonly copied: number;
  /** Objects that were already the same in the target. */
  readonly unchanged: number;
  /** With `leaveBehind`: how many of all those objects lack their expiry in the target, and how many their places. */
  readonly leftBehind?: { readonly expiries: number; readonly places: number };
}

/** `timeoutMs` is for each read and write. */
export interface CopyOptions extends PortableRequestOptions {
  /** Called after each object. */
  readonly onProgress?: ((progress: CopyResult) => void) | undefined;
  /** How many objects may be under way at once. The default is 32. */
  readonly concurrency?: number | undefined;
  /** Copies objects without their expiry and places where those cannot pass, as to Riak, instead of refusing. */
  readonly leaveBehind?: boolean | undefined;
}

type AnyBucket = PortableBucket<unknown, Key>;

/** A put takes the time that is left, so a copy expires later than its source by as long as the put took to start. */
const EXPIRY_SLACK_MS = 1000;

const CHECKS: Checks = { onProgress: is.callable, concurrency: is.integer(1), leaveBehind: is.boolean, ...WAIT_CHECKS };

const LEAVE_BEHIND_ADVICE = 'pass leaveBehind (--leave-behind) to copy without expiry and places';

/**
 * Makes each of the source's objects the same in the target: its siblings, with their values, entries, meta, content
 * types and expiry. Other keys of the target stay. It stops at the first failure, and running it again writes only
 * what differs. Bytes are copied as they are stored, whatever the handles' encodings.
 * @example
 * const riak = await connect('riak://127.0.0.1:8087', { consistency: 'eventual' });
 * const { copied } = await copyBucket(cluster.bucket('users'), riak.bucket('users'));
 */
export async function copyBucket<Value>(
  from: PortableBucket<Value, Key>,
  to: PortableBucket<Value, Key>,
  options: CopyOptions = {},
): Promise<CopyResult> {
  checkBucket(from, 'the source');
  checkBucket(to, 'the target');
  checkOptions('copyBucket', options, CHECKS);
  return new BucketCopier(...rawPair(from, to), options).run();
}

function checkBucket(given: unknown, subject: string): void {
  if (typeof (given as Partial<AnyBucket> | undefined)?.putMany === 'function') return;
  throw invalidArgument(`${subject} of copyBucket must be a bucket, not ${show(given)}`);
}

/** Returns handles that copy bytes undecoded. A user's wrapper has no such handle, so both sides then decode values. */
function rawPair(from: AnyBucket, to: AnyBucket): [AnyBucket, AnyBucket] {
  const [source, target] = [from, to].map((bucket): AnyBucket | undefined => {
    const remote = RemoteBucket.remoteOf(bucket);
    return remote ? new RemoteBucket(remote.raw()) : (bucket as { raw?: () => AnyBucket }).raw?.();
  });
  return source && target ? [source, target] : [from, to];
}

class BucketCopier {
  readonly #from: AnyBucket;
  readonly #to: AnyBucket;
  /** These are undefined for a side that is not reached through the client. */
  readonly #source: RemoteContext | undefined;
  readonly #target: RemoteContext | undefined;
  readonly #request: PortableRequestOptions;
  readonly #totals = { copied: 0, unchanged: 0 };
  readonly #leftBehind = { expiries: 0, places: 0 };
  #asksForExtras = false;
  #hasWritten = false;

  constructor(
    from: AnyBucket,
    to: AnyBucket,
    private readonly options: CopyOptions,
  ) {
    [this.#from, this.#to] = [from, to];
    [this.#source, this.#target] = [RemoteBucket.remoteOf(from), RemoteBucket.remoteOf(to)];
    this.#request = { timeoutMs: options.timeoutMs, signal: options.signal };
  }

  async run(): Promise<CopyResult> {
    try {
      await this.#probeSource();
      // What came from Riak fits Riak. Any other source is read once beforehand, so that a refusal leaves no half copy.
      if (this.#target && (!this.#source || this.#asksForExtras)) {
        await this.#forEachKey(async (key) => this.#checkFits(key, this.#portable(await this.#read(key))));
      }
      await this.#forEachKey((key) => this.#copy(key));
    } catch (error) {
      throwIfInvariant([error]);
      throw copyError(error as RingdexError, this.#totals, this.#hasWritten);
    }
    return this.#result;
  }

  get #result(): CopyResult {
    return { ...this.#totals, ...(this.options.leaveBehind && { leftBehind: { ...this.#leftBehind } }) };
  }

  /** A ringdex server holds expiry and places that Riak's messages do not show. */
  async #probeSource(): Promise<void> {
    if (!this.#source || !(await isRingdexServer(this.#source, this.#request))) return;
    this.#asksForExtras = await showsExtras(this.#source, this.#request);
    if (this.#asksForExtras || this.options.leaveBehind) return;
    const problem = 'the source is a ringdex server too old to show expiry and places';
    throw new RingdexError('UNSUPPORTED', `${problem}: upgrade it, copy from its directory, or ${LEAVE_BEHIND_ADVICE}`);
  }

  async #forEachKey(work: (key: Key) => Promise<void>): Promise<void> {
    // Two copies at once of a key that was listed twice would each add their siblings.
    const underWay = new Set<ByteString>();
    const start = ({ key }: { key: Key }): StartedWrite => {
      const id = parseKey(key);
      if (underWay.has(id)) return { done: Promise.resolve(), bytes: 0 };
      underWay.add(id);
      return { done: work(key).finally(() => underWay.delete(id)), bytes: 0 };
    };
    await writeAll(this.#keys(), start, { concurrency: this.options.concurrency ?? 32, isRepeatable: true });
  }

  /** Lists the source's keys. Riak's deleted keys need not be filtered out, since each key is about to be read. */
  async *#keys(): AsyncGenerator<{ key: Key }> {
    const source = this.#source;
    if (!source) return yield* this.#from.stream({ index: '$bucket', ...this.#request });
    for await (const key of listKeys(source, this.#request)) yield { key: toOutput(key, source.binary) };
  }

  /** Reads the source's unexpired siblings. There are none if the object has gone since it was listed. */
  async #read(key: Key): Promise<CopiedSibling[]> {
    const siblings = this.#asksForExtras
      ? await getWithExtras(this.#source!, key, this.#request)
      : (await this.#from.get(key, this.#request))?.siblings;
    const now = Date.now();
    return ((siblings ?? []) as CopiedSibling[]).filter(({ expiresAt }) => !expiresAt || expiresAt > now);
  }

  /** The siblings as the target is to hold them. */
  #portable(siblings: CopiedSibling[]): CopiedSibling[] {
    if (!this.#target) return siblings;
    const places = [...new Set(siblings.flatMap(placeIndexesOf))];
    if (places.length === 0 && !siblings.some(expires)) return siblings;
    if (this.options.leaveBehind) return siblings.map(withoutExtras);
    const problem = places.length > 0 ? `it has places in ${places.join(', ')}` : 'it expires';
    throw new RingdexError('UNSUPPORTED', `${problem}, which Riak cannot store: ${LEAVE_BEHIND_ADVICE}`);
  }

  async #checkFits(key: Key, siblings: readonly CopiedSibling[]): Promise<void> {
    const target = this.#target;
    if (target) for (const one of siblings) preparePut(target, key, one.value, optionsOf(one, this.#to), one.raw);
    if (siblings.length > 1 && !(await keepsSiblings(this.#to, this.#request))) {
      throw new RingdexError('UNSUPPORTED', `it has ${siblings.length} siblings, and the target's allowMult is false`);
    }
  }

  async #copy(key: Key): Promise<void> {
    const [read, held] = await Promise.all([this.#read(key), this.#to.get(key, this.#request)]);
    if (read.length === 0) return;
    const siblings = this.#portable(read);
    const isChanged = !(held && areSame(siblings, held.siblings)) && (await this.#write(key, siblings, held));
    this.#totals[isChanged ? 'copied' : 'unchanged'] += 1;
    if (siblings !== read) {
      this.#leftBehind.expiries += Number(read.some(expires));
      this.#leftBehind.places += Number(read.flatMap(placeIndexesOf).length > 0);
    }
    const { onProgress } = this.options;
    onProgress?.(this.#result);
  }

  /** Resolves to whether the object changed. Whatever is refused is refused before any of it is written. */
  async #write(key: Key, siblings: CopiedSibling[], held: Awaited<ReturnType<AnyBucket['get']>>): Promise<boolean> {
    const [to, request] = [this.#to, this.#request];
    await this.#checkFits(key, siblings);
    // The first put replaces all that the target held. The others have no context, so they become its siblings.
    for (const [at, sibling] of siblings.entries()) {
      const context = at === 0 ? held?.context : undefined;
      const options = { ...optionsOf(sibling, to), ...request, context };
      // The fourth argument is not public, so it is passed only for a sibling that has attributes to keep.
      const raw = sibling.raw?.attributes.length ? [sibling.raw] : [];
      await (to as Pick<RemoteBucket<unknown, Key>, 'put'>).put(key, sibling.value, options, ...raw);
      this.#hasWritten = true;
    }
    if (!held || !areSame(siblings.map(withoutIndexes), held.siblings.map(withoutIndexes))) return true;
    // Only a write tells whether the entries that differed are those that the target derives for itself.
    return !areSame(held.siblings, (await to.get(key, request))?.siblings ?? []);
  }
}

function expires({ expiresAt }: CopiedSibling): boolean {
  return Boolean(expiresAt);
}

function placeIndexesOf({ indexes }: CopiedSibling): string[] {
  return Object.keys(indexes).filter((name) => kindOf(name) === 'geo');
}

function withoutExtras(sibling: CopiedSibling): CopiedSibling {
  const indexes = Object.fromEntries(Object.entries(sibling.indexes).filter(([name]) => kindOf(name) !== 'geo'));
  return { ...withoutIndexes(sibling), indexes: indexes as CopiedSibling['indexes'], expiresAt: undefined };
}

function withoutIndexes(sibling: CopiedSibling): CopiedSibling {
  return { ...sibling, indexes: {}, raw: sibling.raw };
}

function optionsOf(sibling: CopiedSibling, to: AnyBucket): PortablePutOptions {
  const { indexes, meta, contentType, expiresAt } = sibling;
  return {
    indexes,
    meta,
    contentType,
    // An embedded target may have a default expiry, which must not reach an object that has none.
    ...('raw' in to && { ttlMs: null }),
    ...(expiresAt && { ttlMs: Math.max(1, Math.ceil(expiresAt - Date.now())) }),
  };
}

/** The order of siblings is ignored, since siblings written within one tick of Riak's clocks have none. */
function areSame(wanted: readonly CopiedSibling[], held: readonly CopiedSibling[]): boolean {
  const comparables = (siblings: readonly CopiedSibling[]): Comparable[] =>
    siblings.map(comparableOf).sort((one, other) => one.expiresAt - other.expiresAt);
  const unmatched = comparables(held);
  for (const { expiresAt, rest } of comparables(wanted)) {
    const at = unmatched.findIndex(
      (other) => Math.abs(other.expiresAt - expiresAt) <= EXPIRY_SLACK_MS && isDeepStrictEqual(rest, other.rest),
    );
    if (at < 0) return false;
    unmatched.splice(at, 1);
  }
  return unmatched.length === 0;
}

/** What decides whether two siblings are the same. */
interface Comparable {
  /** This is 0 for a sibling that never expires. */
  readonly expiresAt: number;
  readonly rest: unknown;
}

/** Terms are compared as bytes, since only one of the handles may be binary. */
function comparableOf(sibling: CopiedSibling): Comparable {
  const { value, meta, contentType, expiresAt } = sibling;
  const indexes = Object.fromEntries(
    Object.entries(sibling.indexes as Record<string, unknown>).map(([name, terms]) => [
      name,
      [terms].flat().map((term) => (typeof term === 'string' ? Buffer.from(term) : term)),
    ]),
  );
  return { expiresAt: expiresAt ?? 0, rest: [value, meta, contentType, indexes, sibling.raw?.attributes ?? []] };
}

/** Whether a bucket of either kind has `allowMult`. */
export async function keepsSiblings(bucket: AnyBucket, request: PortableRequestOptions = {}): Promise<boolean> {
  const remote = RemoteBucket.remoteOf(bucket);
  if (!remote) return (await (bucket as Bucket<unknown, Key>).props()).allowMult;
  const { allowMult, lastWriteWins } = await remote.pool.run(() => remote.props(remote.pool.startTimer(request)));
  return allowMult === true && !lastWriteWins;
}

function readable(key: Key): Key {
  return typeof key !== 'string' && isUtf8(key) ? asBuffer(key).toString() : key;
}

function copyError(error: RingdexError, { copied }: CopyResult, hasWritten: boolean): RingdexError {
  // An error without `failedKeys` came before the first key, and is its own cause.
  const cause = error.failedKeys ? error.cause : error;
  const outcome = hasWritten || error.unknownKeys?.length ? 'unknown' : 'not-applied';
  const failedKeys = (error.failedKeys ?? []).map(readable);
  const where = failedKeys.length === 0 ? '' : ` at key ${show(String(failedKeys[0]))}`;
  const message = `the copy stopped${where}, with ${copied} copied: ${messageOf(cause)}`;
  return Object.assign(new RingdexError(error.code, message, { cause, outcome }), { written: copied, failedKeys });
}
