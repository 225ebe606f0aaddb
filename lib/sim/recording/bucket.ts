import type { BucketHandle } from '../../api/bucket.js';
import type { Bucket, BucketOptions, Update, UpdateOptions } from '../../api/bucket-types.js';
import type {
  BucketObject,
  DeleteOptions,
  Key,
  PutManyItem,
  PutManyOptions,
  PutOptions,
  PutResult,
} from '../../api/object-types.js';
import { type StartedWrite, writeAll } from '../../kv/bulk.js';
import type { BucketProps } from '../../metadata/types.js';
import { RingdexError, type WriteOutcome } from '../../util/errors.js';
import type { RecordedContent, RecordedDelete, RecordedGet, RecordedPut } from '../history.js';
import { canonical, canonicalContent, canonicalFields, canonicalIndexes, canonicalValue } from './canonical.js';
import { recordChanges } from './changes.js';
import { recordQueries } from './queries.js';
import { codeOf, type HistoryRecorder } from './recorder.js';
import { recordJobs, type Updater, watchChange } from './updates.js';

/** The same object, with some of its methods replaced. */
export function overriding<Target extends object>(target: Target, overrides: object): Target {
  return new Proxy(target, {
    get(_, name): unknown {
      const found: unknown = Reflect.get(Object.hasOwn(overrides, name) ? overrides : target, name);
      return typeof found === 'function' ? found.bind(target) : found;
    },
  });
}

/** The bucket's name in the history: `name`, or `type/name`, with any slashes in either escaped. */
export function recordedNameOf(bucket: Pick<Bucket, 'name' | 'type'>): string {
  return (bucket.type === 'default' ? [bucket.name] : [bucket.type, bucket.name])
    .map((part) => part.replaceAll(/[\\/]/g, '\\$&'))
    .join('/');
}

export function outcomeOf(error: unknown): WriteOutcome {
  return (error instanceof RingdexError && error.outcome) || 'unknown';
}

/** A recorded bucket has its `HandleOptions` under this name, for the transactions that use it. */
export const HANDLE_OPTIONS = Symbol('handle options');

export interface HandleOptions {
  readonly updater: Updater;
  readonly derive: Derive | undefined;
}

/** Puts a bucket's gets, writes and queries into the history. */
export function recordBucket(
  open: (options: BucketOptions) => Bucket,
  options: BucketOptions,
  recorder: HistoryRecorder,
): Bucket {
  const { era } = recorder;
  const [forHistory, forStore] = typeof options?.indexes === 'function' ? sharingOneCall(options.indexes) : [];
  const updater: Updater = { encoding: options?.encoding, derivations: forStore && new Set() };
  const bucket = open(forStore ? { ...options, indexes: reporting(forStore, updater) } : options);
  const calls = new ObjectRecorder(bucket, forHistory, updater, recorder);
  const overrides: Partial<Record<keyof Bucket, unknown>> &
    Pick<Bucket, 'put' | 'delete' | 'get' | 'getMany'> & {
      putMany(items: Iterable<PutManyItem<unknown>>, options?: PutManyOptions): Promise<unknown>;
    } = {
    put: (key, value, given) => calls.put(key, value, given),
    delete: (key, given) => calls.delete(key, given),
    get: async (key, given) =>
      (await calls.get([key], given?.consistency, async () => [await bucket.get(key, given)]))[0],
    getMany: (keys, given) => {
      const listed = Array.from(keys);
      return calls.get(listed, given?.consistency, () => bucket.getMany(listed, given));
    },
    putMany: async (items, { onProgress, onError, concurrency, ...given } = {}) => {
      const start = (bucket as Bucket & Pick<BucketHandle, 'batchedPuts'>).batchedPuts(given);
      const put = (item: PutManyItem<unknown>): StartedWrite => {
        const { key, value, ...own } = item;
        return { done: calls.put(key, value, { ...given, ...own }, () => start(item).result()), bytes: 0 };
      };
      return writeAll(items, put, { onProgress, onError, concurrency });
    },
    update: (key: Key, update: Update<unknown>, given?: UpdateOptions<unknown>) => calls.update(key, update, given),
    ...recordJobs(bucket, recordedNameOf(bucket), updater, recorder),
    ...recordQueries(bucket, recordedNameOf(bucket), options?.encoding, recorder),
    changes: recordChanges(bucket, recordedNameOf(bucket), options?.encoding, recorder),
  };
  const handleOptions: HandleOptions = { updater, derive: forHistory };
  const live = overriding(bucket, { ...overrides, [HANDLE_OPTIONS]: handleOptions });

  return new Proxy(live, {
    get: (_, name): unknown => (recorder.era > era && PARKED.has(name) ? never : Reflect.get(live, name)),
  });
}

export const never = (): Promise<never> => new Promise(() => {});

/** These methods never answer on a handle from an earlier era. */
const PARKED = new Set<string | symbol>(['put', 'update', 'delete', 'putMany', 'get', 'getMany', 'query']);

type Derive = NonNullable<BucketOptions['indexes']>;

/** Splits `derive` into two functions that share one call, since a user's function need not answer the same twice. */
function sharingOneCall(derive: Derive): [first: Derive, second: Derive] {
  let last: { value: unknown; indexes: ReturnType<Derive> } | undefined;
  const second: Derive = (value) => {
    const known = last;
    last = undefined;
    return known && known.value === value ? known.indexes : derive(value);
  };
  return [(value) => (last = { value, indexes: derive(value) }).indexes, second];
}

/** Wraps `derive` so that each of its answers is reported to the updates that are under way. */
function reporting(derive: Derive, { encoding, derivations }: Updater): Derive {
  return (value) => {
    const indexes = derive(value);
    for (const list of derivations!)
      list.push([canonicalValue(value, encoding), canonicalIndexes(indexes ?? undefined)]);
    return indexes;
  };
}

class ObjectRecorder {
  readonly #derive: BucketOptions['indexes'];
  readonly #name: string;

  constructor(
    private readonly bucket: Bucket,
    derive: Derive | undefined,
    private readonly updater: Updater,
    private readonly recorder: HistoryRecorder,
  ) {
    this.#derive = derive;
    this.#name = recordedNameOf(bucket);
  }

  put(key: Key, value: unknown, options: PutOptions = {}, send?: () => Promise<PutResult>): Promise<PutResult> {
    const describe = (): RecordedContent => ({
      value: canonicalValue(value, this.updater.encoding),
      indexes: { ...canonicalIndexes(options.indexes), ...canonicalIndexes(this.#derive?.(value) ?? undefined) },
    });
    return this.#write('put', key, options, describe, send ?? (() => this.bucket.put(key, value, options)));
  }

  /** An update is recorded as a put that replaces the one sibling that it found. */
  async update(key: Key, given: Update<unknown>, options: UpdateOptions<unknown> = {}): Promise<BucketObject<unknown>> {
    const recorder = this.recorder;
    const { recorded, update, stop } = watchChange(this.updater, given, options);
    const call = recorder.begin<RecordedPut>({
      kind: 'put',
      bucket: this.#name,
      key: canonical(key),
      outcome: 'unknown',
      value: undefined,
      indexes: {},
      isOpaque: true,
      update: recorded,
      if: canonicalFields(options?.if),
    });
    void this.#props().then((props) => Object.assign(call, props?.ttlMs && { ttlMs: Math.ceil(props.ttlMs) }));
    try {
      call.partition = this.bucket.partitionOf(key);
      const result = await this.bucket.update(key, update, options);
      if (!recorder.tokens.has(result.context)) recorder.tokens.set(result.context, call.id);
      const shown = { ...canonicalContent(result, this.updater.encoding), expires: result.expiresAt !== undefined };
      recorder.end<RecordedPut>(call, { outcome: 'acknowledged', isOpaque: false, ...shown });
      return result;
    } catch (error) {
      const outcome = call.partition === undefined ? 'not-applied' : outcomeOf(error);
      recorder.end<RecordedPut>(call, { outcome, error: codeOf(error) });
      throw error;
    } finally {
      stop();
    }
  }

  delete(key: Key, options: DeleteOptions = {}): Promise<void> {
    const send = (): Promise<void> => this.bucket.delete(key, options);
    return this.#write('delete', key, options, () => ({}), send);
  }

  async get(
    keys: readonly Key[],
    consistency: string | undefined,
    read: () => Promise<(BucketObject<unknown> | undefined)[]>,
  ): ReturnType<typeof read> {
    const recorder = this.recorder;
    const calls = keys.map((key) =>
      recorder.begin<RecordedGet>({ kind: 'get', bucket: this.#name, key: canonical(key), consistency }),
    );
    try {
      const objects = await read();
      for (const [at, call] of calls.entries()) {
        const object = objects[at];
        if (object) recorder.tokens.set(object.context, call.id);
        const vnodes = this.bucket.preflist(call.key).map(({ vnode }) => vnode);
        recorder.end<RecordedGet>(call, {
          siblings: object?.siblings.map((sibling) => canonicalContent(sibling, this.updater.encoding)) ?? [],
          expires: object?.siblings.map(({ expiresAt }) => expiresAt !== undefined),
          generation: object?.generation,
          vnodes,
        });
      }
      return objects;
    } catch (error) {
      for (const call of calls) recorder.end<RecordedGet>(call, { error: codeOf(error) });
      throw error;
    }
  }

  async #write<Result extends PutResult | void>(
    kind: 'put' | 'delete',
    key: Key,
    options: PutOptions,
    describe: () => object,
    write: () => Promise<Result>,
  ): Promise<Result> {
    const recorder = this.recorder;
    let described: object;
    try {
      described = { ...describe(), partition: this.bucket.partitionOf(key) };
    } catch {
      // The arguments are malformed. The store will refuse them too, and say why.
      return write();
    }
    const call = recorder.begin<RecordedDelete>({
      kind: kind as 'delete',
      bucket: this.#name,
      key: canonical(key),
      outcome: 'unknown',
      allowMult: 'unknown',
      contextFrom: recorder.tokens.get(options.ifUnchanged ?? options.context ?? ''),
      condition: options.ifAbsent ? 'ifAbsent' : options.ifUnchanged ? 'ifUnchanged' : undefined,
      if: canonicalFields(options.if),
      ...described,
    });
    const before = this.#props();
    const hasContext = kind === 'put' && (options.ifUnchanged ?? options.context) !== undefined;
    void before.then((props) => {
      const { ttlMs = props?.ttlMs } = options;
      Object.assign(
        call,
        { allowMult: props?.allowMult ?? 'unknown' },
        kind === 'put' && ttlMs && { ttlMs: Math.ceil(ttlMs) },
        hasContext && !ttlMs && options.ttlMs === undefined && { keepsExpiry: true },
      );
    });
    try {
      const result = await write();
      // A get that returned the same context knew at least as much.
      if (result && !recorder.tokens.has(result.context)) recorder.tokens.set(result.context, call.id);
      recorder.end<RecordedDelete>(call, { outcome: 'acknowledged' });
      return result;
    } catch (error) {
      const holder = error instanceof RingdexError && error.holder && { holder: canonical(error.holder) };
      recorder.end<RecordedDelete>(call, { outcome: outcomeOf(error), error: codeOf(error), ...holder });
      throw error;
    } finally {
      void Promise.all([before, this.#props()]).then(([first, last = first]) => {
        if (first?.allowMult !== last?.allowMult) call.allowMult = 'unknown';
        if (first?.ttlMs !== last?.ttlMs) Object.assign(call, { isOpaque: true });
      });
    }
  }

  /** The bucket's properties, or undefined once the cluster is closing. */
  #props(): Promise<BucketProps | undefined> {
    return this.bucket.props().catch(() => undefined);
  }
}
