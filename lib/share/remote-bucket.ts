import { ITEM_CHECKS, PUT_MANY_CHECKS } from '../api/bucket.js';
import type { BucketContext } from '../api/bucket-context.js';
import type { Bucket, UpdateWhereOptions } from '../api/bucket-types.js';
import { checkIterable, checkOptions, isRecord } from '../api/check.js';
import type { PutManyItem, PutManyOptions } from '../api/object-types.js';
import type { Key, PutManyResult } from '../api/portable-types.js';
import type { AnyQuery } from '../api/query-types.js';
import { parseSelection } from '../api/selection.js';
import { parseWhereJob, prepareUpdate } from '../api/updates.js';
import { preparePut } from '../api/writes.js';
import { type BulkOptions, type StartedWrite, writeAll } from '../kv/bulk.js';
import { systemClock } from '../runtime/system.js';
import { roughBytes } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import { checkClonable } from './cloning.js';
import type { HandleSpec } from './messages.js';
import { BUCKET_METHODS, type Method } from './methods.js';
import type { Invocation, RemoteCalls } from './remote-calls.js';
import { answerTo, asStored, type Functions } from './replay.js';

type Name = keyof typeof BUCKET_METHODS;

const QUERIES: readonly Name[] = ['query', 'stream', 'count', 'countByTerm', 'explain', 'deleteWhere'];

/** A handle on a bucket of an attached cluster. Most methods come straight from the table; these few need the caller's side. */
export function remoteBucket(calls: RemoteCalls, context: BucketContext): Bucket<unknown, Key> {
  const { encoding, binary, derive: indexes, names } = context;
  const target: HandleSpec = { name: names.bucket, type: names.type, encoding, binary, derivedBy: context.deriver?.id };
  const invocationOf = (name: Name, args: readonly unknown[]): Invocation => ({
    target,
    name,
    method: BUCKET_METHODS[name],
    args,
    check: QUERIES.includes(name) ? (): unknown => parseSelection(context, args[0] as AnyQuery) : undefined,
  });

  /** The value goes as it would be stored, with what the handle's function makes of the original. */
  const withValue = (
    key: unknown,
    value: unknown,
  ): Pick<Invocation, 'key' | 'functions' | 'answers'> & { stored: unknown } => {
    const { id } = context.address(key);
    const [stored, functions] = [asStored(encoding, value), { encoding, indexes }];
    return {
      key: id,
      stored,
      functions,
      answers: indexes && [answerTo({ of: 'indexes', input: stored }, functions, value)],
    };
  };

  /** What each method must do before its arguments can cross. */
  const prepare: Partial<Record<Name, (...args: unknown[]) => Partial<Invocation>>> = {
    getMany(keys, ...rest) {
      checkIterable(keys, 'the keys of getMany', false);
      return { args: [Array.from(keys as Iterable<Key>), ...rest] };
    },
    put(key, value, ...rest) {
      const { stored, ...invocation } = withValue(key, value);
      const check = (): unknown => preparePut(context, key, value, rest[0] ?? {});
      return { ...invocation, check, args: [key, stored, rest[0]] };
    },
    delete: (key) => ({ key: context.address(key).id }),
    update(key, change, options) {
      // A clone would turn an operand that cannot be stored into one that can, so they are checked here too.
      const { address } = prepareUpdate(context, key as Key, change, isRecord(options) ? options : {});
      return {
        key: address.id,
        functions: {
          encoding,
          indexes,
          change: typeof change === 'function' ? (change as Functions['change']) : undefined,
        },
      };
    },
    updateWhere(query, update, options = {}) {
      if (typeof update === 'function' || indexes)
        throw needsOwner('updateWhere', 'use operators through a handle without one, or update each key');
      parseWhereJob(context, query as AnyQuery, { update }, options as UpdateWhereOptions);
      return {};
    },
    createIndex(index, options) {
      if (indexes && typeof index === 'string' && !(isRecord(options) && options.path !== undefined))
        throw needsOwner('createIndex', 'declare the index with a path, or in the process that has the cluster open');
      return {};
    },
  };

  const methodOf =
    (name: Name) =>
    (...args: unknown[]): unknown => {
      const { kind } = BUCKET_METHODS[name];
      const invocation = (): Invocation => ({ ...invocationOf(name, args), ...prepare[name]?.(...args) });
      if (kind === 'stream') return calls.stream(invocation());
      return kind === 'job'
        ? calls.job(invocation)
        : calls.call(invocation, kind === 'write').then(({ result }) => result);
    };

  /** The items are taken here, so that the counts in an error are right even if the owner has died. */
  const putMany = async (
    items: Iterable<PutManyItem<unknown>>,
    options: PutManyOptions = {},
  ): Promise<PutManyResult> => {
    const { onProgress, onError, concurrency, ...own } = { ...options };
    const { id } = await calls.call(() => {
      checkIterable(items, 'the items of putMany', true);
      checkOptions('putMany', options, PUT_MANY_CHECKS);
      checkClonable(options);
      return invocationOf('putMany', [[], own]);
    }, true);
    const start = (item: PutManyItem<unknown>): StartedWrite => {
      checkOptions('an item of putMany', item, ITEM_CHECKS);
      const { stored, ...invocation } = withValue(item.key, item.value);
      // The copy keeps the item's prototype, so that what it inherits is refused, and not dropped.
      const sent: unknown = Object.setPrototypeOf(
        { ...item, value: stored },
        Object.getPrototypeOf(item) as object | null,
      );
      const done = calls.call(
        () => ({ ...invocation, target: id, name: 'put', method: ITEM, args: [sent], waiting: own }),
        true,
      );
      return { done, bytes: roughBytes(stored) };
    };
    const bulk = { onProgress, onError, concurrency, signal: own.signal, shutdown: calls.shutdown, clock: systemClock };
    return writeAll(items, start, bulk as BulkOptions).finally(() => calls.link.release(id));
  };

  return {
    ...Object.fromEntries((Object.keys(BUCKET_METHODS) as Name[]).map((name) => [name, methodOf(name)])),
    name: names.bucket,
    type: names.type,
    putMany,
    partitionOf: (key: Key): number => context.address(key).partition,
    preflist(): never {
      throw new RingdexError(
        'UNSUPPORTED',
        "preflist cannot wait for the cluster's owner: await inspect(key), which names the replicas",
      );
    },
  } as unknown as Bucket<unknown, Key>;
}

/** An item holds its own `indexes`, as a put's options do. */
const ITEM: Method = { kind: 'write', optionsAt: 0 };

function needsOwner(method: string, advice: string): RingdexError {
  return new RingdexError(
    'UNSUPPORTED',
    `${method} runs in the cluster's owner, where a function of this process cannot: ${advice}`,
  );
}
