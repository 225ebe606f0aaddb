// Watches the calls that one run of a transaction's function makes. Its writes reach the history only when it commits.
import type { Bucket, Update } from '../../api/bucket-types.js';
import type { BucketObject, Key, PutOptions } from '../../api/object-types.js';
import type { TransactionBucket, TransactionUpdateOptions } from '../../api/transaction-types.js';
import { getOrAdd } from '../checker/search.js';
import { bytesOf } from '../checker/terms.js';
import type { RecordedCall, RecordedGet, RecordedPut } from '../history.js';
import { HANDLE_OPTIONS, type HandleOptions, overriding, recordedNameOf } from './bucket.js';
import { canonical, canonicalContent, canonicalFields, canonicalIndexes, canonicalValue } from './canonical.js';
import type { HistoryRecorder, Writable } from './recorder.js';
import { watchChange } from './updates.js';

type Fields = Partial<Omit<RecordedPut, 'kind'>> & { readonly kind: 'put' | 'delete' };

/** What the run has done to one key. */
interface KeyWrites {
  /** How many writes have been asked for, and how many have succeeded. */
  asked: number;
  made: number;
  last?: { readonly fields: Fields; readonly context: string | undefined };
}

export class RunParts {
  readonly #keys = new Map<string, KeyWrites>();
  /** Each call under way, as whether it succeeds. */
  readonly #pending = new Set<Promise<boolean>>();

  constructor(
    private readonly recorder: HistoryRecorder,
    private readonly run: RecordedCall,
  ) {}

  /** The same view of a bucket, with its calls watched. */
  watch(bucket: Bucket, view: TransactionBucket): TransactionBucket {
    const handle = Reflect.get(bucket, HANDLE_OPTIONS) as HandleOptions | undefined;
    if (!handle) return view;
    return overriding(view, {
      get: (key: Key, ...rest: []) => this.#read(bucket, handle, [key], view.get(key, ...rest), (one) => [one]),
      getMany: (keys: Iterable<Key>, ...rest: []) => {
        if (typeof keys !== 'object' || !keys?.[Symbol.iterator] || isKey(keys)) return view.getMany(keys, ...rest);
        const listed = Array.from(keys);
        return this.#read(bucket, handle, listed, view.getMany(listed, ...rest), (all) => all);
      },
      put: (key: Key, value: unknown, options?: PutOptions) => {
        const fields = describePut(handle, value, options);
        return this.#write(bucket, key, view.put(key, value, options), () => fields!);
      },
      delete: (key: Key, options?: PutOptions) =>
        this.#write(bucket, key, view.delete(key, options), () => ({ kind: 'delete' })),
      update: (key: Key, given: Update<unknown>, options?: TransactionUpdateOptions<unknown>) => {
        const { recorded, update, stop } = watchChange(handle.updater, given, options);
        const updating = view.update(key, update, options);
        updating.then(stop, stop);
        return this.#write(bucket, key, updating, (result, isFirst) => {
          const stored = { kind: 'put', ...canonicalContent(result, handle.updater.encoding) } as const;
          const expires = result.expiresAt !== undefined;
          // The checker can repeat an update only if it began from the stored object.
          if (isFirst) return { ...stored, expires, update: recorded, if: canonicalFields(options?.if) };
          return expires ? { ...stored, mayExpire: true } : { ...stored, ttlMs: 0 };
        });
      },
    });
  }

  async allSucceed(): Promise<boolean> {
    return this.#pending.size === 0 || (await Promise.all(this.#pending)).every(Boolean);
  }

  /** Records the start of the last write of each key. */
  beginWrites(): Writable<RecordedPut>[] {
    const { recorder, run } = this;
    return [...this.#keys.values()].flatMap(({ last }) => {
      if (!last) return [];
      const call = recorder.begin<RecordedPut>({
        ...(last.fields as RecordedPut),
        outcome: 'unknown',
        transaction: run.id,
      });
      // A run that only deletes missing keys commits nothing, and so takes effect when it reads them.
      if (last.fields.kind === 'delete') Object.assign(call, { start: run.start, startMs: run.startMs });
      if (last.context !== undefined && !recorder.tokens.has(last.context)) recorder.tokens.set(last.context, call.id);
      return [call];
    });
  }

  /** A key is fetched once in a run, so each read is recorded as lasting from the run's start. */
  #read<Result>(
    bucket: Bucket,
    { updater }: HandleOptions,
    keys: readonly Key[],
    reading: Promise<Result>,
    objectsOf: (result: Result) => (BucketObject<unknown> | undefined)[],
  ): Promise<Result> {
    const { recorder, run } = this;
    const isOwn = keys.map((key) => isKey(key) && this.#writesOf(bucket, key).asked > 0);
    return this.#follow(reading, (result) => {
      for (const [at, object] of objectsOf(result).entries()) {
        if (isOwn[at]) continue;
        const place = { bucket: recordedNameOf(bucket), key: canonical(keys[at]!) };
        const call = recorder.begin<RecordedGet>({ kind: 'get', ...place, transaction: run.id });
        if (object) recorder.tokens.set(object.context, call.id);
        recorder.end<RecordedGet>(call, {
          start: run.start,
          startMs: run.startMs,
          siblings: object ? [canonicalContent(object, updater.encoding)] : [],
          expires: object && [object.expiresAt !== undefined],
        });
      }
    });
  }

  #write<Result extends { context: string } | void>(
    bucket: Bucket,
    key: Key,
    writing: Promise<Result>,
    describe: (result: Result, isFirst: boolean) => Fields,
  ): Promise<Result> {
    if (!isKey(key)) return this.#follow(writing, () => {});
    const writes = this.#writesOf(bucket, key);
    writes.asked += 1;
    // A TTL runs from this call, and not from the commit.
    const startMs = this.recorder.now();
    let usualTtlMs: number | null | undefined;
    bucket.props().then(
      ({ ttlMs }) => (usualTtlMs = ttlMs),
      () => {},
    );
    return this.#follow(writing, (result) => {
      const isFirst = ++writes.made === 1;
      const described = describe(result, isFirst);
      const { ttlMs = usualTtlMs, keepsExpiry, condition } = described;
      const inherits = keepsExpiry && !ttlMs;
      const fields = {
        ...described,
        bucket: recordedNameOf(bucket),
        key: canonical(key),
        partition: bucket.partitionOf(key),
        startMs,
        ttlMs: described.kind === 'put' && ttlMs ? Math.ceil(ttlMs) : undefined,
        // After the run's own write, a condition or a context says nothing of the stored object.
        condition: isFirst ? condition : undefined,
        keepsExpiry: (inherits && isFirst) || undefined,
        ...(inherits && !isFirst && { mayExpire: true }),
      };
      writes.last = { fields, context: (result as { context: string } | undefined)?.context };
    });
  }

  /** Returns the store's own promise, whose result is recorded before the function hears of it. */
  #follow<Result>(call: Promise<Result>, record: (result: Result) => void): Promise<Result> {
    const followed: Promise<boolean> = call.then(
      (result) => {
        this.#pending.delete(followed);
        record(result);
        return true;
      },
      () => {
        this.#pending.delete(followed);
        return false;
      },
    );
    this.#pending.add(followed);
    return call;
  }

  #writesOf(bucket: Bucket, key: Key): KeyWrites {
    return getOrAdd(this.#keys, JSON.stringify([recordedNameOf(bucket), bytesOf(key)]), () => ({ asked: 0, made: 0 }));
  }
}

function isKey(key: unknown): boolean {
  return typeof key === 'string' || key instanceof Uint8Array;
}

/** Returns undefined if the arguments are malformed. The store will refuse them too, and say why. */
function describePut({ updater, derive }: HandleOptions, value: unknown, options: PutOptions = {}): Fields | undefined {
  try {
    return {
      kind: 'put',
      value: canonicalValue(value, updater.encoding),
      indexes: { ...canonicalIndexes(options.indexes), ...canonicalIndexes(derive?.(value) ?? undefined) },
      ttlMs: options.ttlMs === null ? 0 : options.ttlMs,
      condition: options.ifAbsent ? 'ifAbsent' : undefined,
      keepsExpiry: options.ttlMs === undefined && (options.ifUnchanged ?? options.context) !== undefined,
    };
  } catch {
    return undefined;
  }
}
