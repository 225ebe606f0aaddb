import pMap from 'p-map';
import { checkIterable, parseKey } from '../../api/check.js';
import type { Key, PutManyResult } from '../../api/object-types.js';
import type {
  PortableBucket,
  PortableDeleteOptions,
  PortableGetOptions,
  PortableObject,
  PortablePage,
  PortablePutManyItem,
  PortablePutManyOptions,
  PortablePutOptions,
  PortablePutResult,
  PortableQuery,
  PortableRow,
  PortableTerm,
} from '../../api/portable-types.js';
import type { RawPutOptions } from '../../api/raw.js';
import type { Row } from '../../index/term.js';
import { GETS_AT_ONCE, type StartedWrite, writeAll } from '../../kv/bulk.js';
import { systemClock } from '../../runtime/system.js';
import { type ByteString, toText } from '../../util/bytes.js';
import { withOutcome } from '../../util/errors.js';
import { KeyedMutex } from '../../util/mutex.js';
import { checkPortable, refuseMethods } from './options.js';
import { presentObject, presentRow } from './present.js';
import type { RemoteContext } from './remote.js';
import { RemoteScan } from './scan.js';
import { preparePut, presentWritten, sendDelete, sendPut } from './writes.js';

/** A handle on a bucket that is on Riak. */
export class RemoteBucket<Value, Text extends Key> implements PortableBucket<Value, Text> {
  readonly name: string;
  readonly type: string;
  readonly #remote: RemoteContext;

  constructor(remote: RemoteContext) {
    this.name = toText(remote.name);
    this.type = toText(remote.type);
    this.#remote = remote;
  }

  /** Returns undefined for a bucket that is not on Riak. */
  static remoteOf(bucket: object): RemoteContext | undefined {
    return #remote in bucket ? bucket.#remote : undefined;
  }

  put(key: Key, value: Value, options: PortablePutOptions = {}, raw?: RawPutOptions): Promise<PortablePutResult> {
    const remote = this.#remote;
    return this.#write(async () => {
      checkPortable('put', options);
      const put = preparePut(remote, key, value, options, raw);
      return presentWritten(remote, put.key, await sendPut(remote, put, options, true));
    });
  }

  delete(key: Key, options: PortableDeleteOptions = {}): Promise<void> {
    return this.#write(() => {
      checkPortable('delete', options);
      return sendDelete(this.#remote, key, options);
    });
  }

  async putMany(
    items: Iterable<PortablePutManyItem<Value>> | AsyncIterable<PortablePutManyItem<Value>>,
    options: PortablePutManyOptions = {},
  ): Promise<PutManyResult> {
    const remote = this.#remote;
    await this.#write(async () => {
      checkIterable(items, 'the items of putMany', true);
      checkPortable('putMany', options);
    });
    // Items of one key take turns, since on separate connections a later one could overtake an earlier.
    const mutex = new KeyedMutex();
    const start = (item: PortablePutManyItem<Value>): StartedWrite => {
      checkPortable('an item of putMany', item);
      const put = preparePut(remote, item.key, item.value, item);
      const done = this.#write(() => mutex.run(put.key, () => sendPut(remote, put, options)));
      return { done, bytes: put.content.value.length };
    };
    const concurrency = options.concurrency ?? remote.pool.size;
    return writeAll(items, start, { ...options, concurrency, clock: systemClock });
  }

  get(key: Key, options: PortableGetOptions = {}): Promise<PortableObject<Value, Text> | undefined> {
    return this.#remote.pool.run(() => {
      checkPortable('get', options);
      return this.#get(parseKey(key), options);
    });
  }

  getMany(keys: Iterable<Key>, options: PortableGetOptions = {}): Promise<(PortableObject<Value, Text> | undefined)[]> {
    return this.#remote.pool.run(() => {
      checkIterable(keys, 'the keys of getMany', false);
      checkPortable('getMany', options);
      return pMap(Array.from(keys, parseKey), (key) => this.#get(key, options), GETS_AT_ONCE);
    });
  }

  async query<Index extends string>(
    query: PortableQuery<Index>,
  ): Promise<PortablePage<PortableTerm<Index, Text>, Text>> {
    const remote = this.#remote;
    remote.pool.checkOpen();
    checkPortable('query', query);
    const scan = new RemoteScan(remote, query as object as PortableQuery, 'query');
    scan.timer.checkAborted();
    const { limit = Infinity } = query;
    const found: Row[] = [];
    // Riak offers a continuation with every full page. One row past the limit tells whether there is another.
    while (found.length <= limit && !scan.isDone) {
      for (const row of await remote.pool.run(() => scan.next(limit + 1 - found.length))) found.push(row);
    }
    const rows = found.slice(0, limit).map((row) => presentRow(remote, scan.condition, row));
    return {
      rows,
      keys: rows.map((row) => row.key),
      ...(found.length > limit && { continuation: scan.continuationAfter(found[limit - 1]!) }),
    } as PortablePage<never, never>;
  }

  async *stream<Index extends string>(
    query: PortableQuery<Index>,
  ): AsyncGenerator<PortableRow<PortableTerm<Index, Text>, Text>, void> {
    const remote = this.#remote;
    remote.pool.checkOpen();
    checkPortable('a streamed query', query);
    const scan = new RemoteScan(remote, query as object as PortableQuery);
    for (let left = query.limit ?? Infinity; left > 0 && !scan.isDone; ) {
      // Time that the consumer spends between rows does not count against the timeout.
      scan.timer.renew();
      const found = (await remote.pool.run(() => scan.next(left))).slice(0, left);
      left -= found.length;
      for (const row of found) {
        remote.pool.checkOpen();
        scan.timer.checkAborted();
        yield presentRow(remote, scan.condition, row) as PortableRow<never, never>;
      }
    }
  }

  #write<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#remote.pool.run(work).catch((error: unknown) => {
      throw withOutcome(error, false);
    });
  }

  async #get(key: ByteString, options: PortableGetOptions): Promise<PortableObject<Value, Text> | undefined> {
    const remote = this.#remote;
    const { contents, vclock } = await remote.fetch(key, remote.pool.startTimer(options), options);
    if (contents.length === 0) return undefined;
    return presentObject(remote, key, contents, vclock) as PortableObject<Value, Text>;
  }
}

refuseMethods(
  RemoteBucket.prototype,
  [
    'props',
    'setProps',
    'resetProps',
    'inspect',
    'count',
    'countByTerm',
    'aggregate',
    'explain',
    'indexStats',
    'createIndex',
    'listIndexes',
    'dropIndex',
    'update',
    'updateWhere',
    'deleteWhere',
  ],
  ['preflist', 'partitionOf', 'changes'],
);
