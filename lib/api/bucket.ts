import pMap from 'p-map';
import type { Modules } from '../cluster/assemble.js';
import { parseField } from '../index/term.js';
import type { Job } from '../jobs/types.js';
import { GETS_AT_ONCE, type StartedWrite, writeAll } from '../kv/bulk.js';
import { durabilityOf } from '../kv/quorum.js';
import type { ReadNeeds } from '../kv/read.js';
import type { Batcher } from '../kv/write.js';
import type { IndexState } from '../metadata/format.js';
import { resolveQuorum } from '../metadata/props.js';
import type { BucketProps } from '../metadata/types.js';
import type { Address } from '../object/address.js';
import type { StoredObject } from '../object/record.js';
import type { Explanation, IndexStats } from '../query/types.js';
import { preferenceList } from '../ring/ring.js';
import type { RequestContext } from '../rpc/request.js';
import { withOutcome } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import type {
  Bucket,
  IndexDefinition,
  IndexOptions,
  JobOptions,
  Update,
  UpdateOptions,
  UpdateWhereOptions,
} from './bucket-types.js';
import { checkIterable, checkOptions, type Checks, parseProps, REQUEST_CHECKS } from './check.js';
import * as is from './is.js';
import type {
  BucketObject,
  DeleteOptions,
  GetOptions,
  InspectedCopy,
  Key,
  PreflistItem,
  PutManyItem,
  PutManyOptions,
  PutManyResult,
  PutOptions,
  PutResult,
  WriteOptions,
} from './object-types.js';
import { presentCopy, presentObject, presentWritten } from './present.js';
import { BucketQueries } from './queries.js';
import type { AnyQuery, Page, StatsOptions } from './query-types.js';
import type { RawBucket, RawPutOptions, RawQueryOptions } from './raw.js';
import { awaitJob, parseIndexOptions, parseWhere, prepareUpdate } from './updates.js';
import {
  CONDITION_CHECKS,
  CONTENT_CHECKS,
  prepareDelete,
  type PreparedWrite,
  preparePut,
  WRITE_CHECKS,
} from './writes.js';

const GET_CHECKS: Checks = { r: is.checkedLater, pr: is.checkedLater, consistency: is.consistency, ...REQUEST_CHECKS };
const DELETE_CHECKS: Checks = { ...CONDITION_CHECKS, ...WRITE_CHECKS };
const PUT_CHECKS: Checks = { ...CONTENT_CHECKS, ...DELETE_CHECKS };
const ITEM_CHECKS: Checks = { key: is.checkedLater, value: is.checkedLater, ...CONTENT_CHECKS, ...CONDITION_CHECKS };
const PUT_MANY_CHECKS: Checks = { onProgress: is.callable, concurrency: is.integer(1), ...WRITE_CHECKS };

/** A write's error that does not yet say what became of it came before anything was sent. */
function refuse(error: unknown): never {
  throw withOutcome(error, false);
}

/** The handle that `cluster.bucket` returns. It checks arguments, calls the module that does the work, and presents results. */
export class BucketHandle<Value, Text extends Key> implements Bucket<Value, Text> {
  readonly name: string;
  readonly type: string;
  readonly #modules: Modules;
  readonly #bucket: BucketContext;
  readonly #queries: BucketQueries;

  constructor(modules: Modules, bucket: BucketContext) {
    this.name = bucket.names.bucket;
    this.type = bucket.names.type;
    this.#modules = modules;
    this.#bucket = bucket;
    this.#queries = new BucketQueries(modules, bucket);
  }

  put(key: Key, value: Value, options: PutOptions = {}, rawOptions?: RawPutOptions): Promise<PutResult> {
    const bucket = this.#bucket;
    const raw = this.#ifRaw(rawOptions);
    return this.#write(async () => {
      checkOptions('put', options, PUT_CHECKS);
      const write = preparePut(bucket, key, value, options, raw?.attributes);
      const object = await this.#submit(write, options);
      raw?.onStored?.(presentObject(bucket, write.address, object) as never);
      return presentWritten(bucket, write.address, object);
    });
  }

  delete(key: Key, options: DeleteOptions = {}): Promise<void> {
    return this.#write(async () => {
      checkOptions('delete', options, DELETE_CHECKS);
      await this.#submit(prepareDelete(this.#bucket, key, options), options);
    });
  }

  async putMany(
    items: Iterable<PutManyItem<Value>> | AsyncIterable<PutManyItem<Value>>,
    options: PutManyOptions = {},
  ): Promise<PutManyResult> {
    const { clock, settings, shutdown } = this.#modules;
    await this.#write(() => {
      checkIterable(items, 'the items of putMany', true);
      checkOptions('putMany', options, PUT_MANY_CHECKS);
      durabilityOf(this.#bucket.props, settings.sync, options);
    });
    const { concurrency, onProgress, signal } = options;
    return writeAll(items, this.batchedPuts(options), { concurrency, onProgress, signal, shutdown, clock });
  }

  /** Returns what starts each put of one `putMany`. It is not public: the simulator uses it to record the puts one by one. */
  batchedPuts(options: WriteOptions): (item: PutManyItem<Value>) => StartedWrite & { result(): Promise<PutResult> } {
    const batcher = this.#modules.pipeline.batcher();
    return (item) => {
      checkOptions('an item of putMany', item, ITEM_CHECKS);
      const write = preparePut(this.#bucket, item.key, item.value, item);
      const done = this.#run(() => this.#submit(write, options, batcher)).catch(refuse);
      return { done, bytes: write.bytes, result: async () => presentWritten(this.#bucket, write.address, await done) };
    };
  }

  update(
    key: Key,
    update: Update<Value>,
    options: UpdateOptions<Partial<Value>> = {},
  ): Promise<BucketObject<Value, Text>> {
    return this.#write(async () => {
      const write = prepareUpdate(this.#bucket, key, update, options);
      return this.#present(write.address, await this.#submit(write, options));
    });
  }

  updateWhere(query: AnyQuery, update: Update<Value>, options: UpdateWhereOptions = {}): Promise<Job> {
    return this.#where(query, { update }, options);
  }

  deleteWhere(query: AnyQuery, options: JobOptions = {}): Promise<Job> {
    return this.#where(query, undefined, options);
  }

  createIndex(name: string, options: IndexOptions = {}): Promise<Job> {
    return this.#run(async () => {
      const field = parseField(name);
      const request = parseIndexOptions(this.#bucket, field, options);
      return awaitJob(await this.#modules.indexManager.create(this.#bucket.id, field, request), options);
    });
  }

  listIndexes(): Promise<IndexDefinition[]> {
    const present = ({ name, path, lookup, unique, resident, state }: IndexState): IndexDefinition => {
      return { name, path: path ?? undefined, lookup, unique, resident, state };
    };
    return this.#run(() => this.#modules.catalog.settings(this.#bucket.id).indexes.map(present));
  }

  dropIndex(name: string): Promise<void> {
    return this.#run(() => this.#modules.indexManager.drop(this.#bucket.id, parseField(name).bytes));
  }

  get(key: Key, options: GetOptions = {}): Promise<BucketObject<Value, Text> | undefined> {
    return this.#run(() => this.#get(this.#bucket.address(key), this.#needs('get', options), options));
  }

  getMany(keys: Iterable<Key>, options: GetOptions = {}): Promise<(BucketObject<Value, Text> | undefined)[]> {
    return this.#run(() => {
      checkIterable(keys, 'the keys of getMany', false);
      const needs = this.#needs('getMany', options);
      const addresses = Array.from(keys, (key) => this.#bucket.address(key));
      return pMap(addresses, (address) => this.#get(address, needs, options), GETS_AT_ONCE);
    });
  }

  query(query: AnyQuery, raw?: RawQueryOptions): Promise<Page<never>> {
    return this.#run(() => this.#queries.page(query, this.#ifRaw(raw))) as Promise<Page<never>>;
  }

  stream(query: AnyQuery, raw?: RawQueryOptions): AsyncGenerator<never, void> {
    return this.#queries.stream(query, this.#ifRaw(raw)) as AsyncGenerator<never, void>;
  }

  count(query: AnyQuery): Promise<number> {
    return this.#run(() => this.#queries.count(query));
  }

  countByTerm(query: AnyQuery): Promise<never[]> {
    return this.#run(() => this.#queries.countByTerm(query)) as Promise<never[]>;
  }

  indexStats(index: string, options: StatsOptions = {}): Promise<IndexStats> {
    return this.#run(() => this.#queries.indexStats(index, options));
  }

  explain(query: AnyQuery): Promise<Explanation> {
    return this.#run(() => this.#queries.explain(query));
  }

  partitionOf(key: Key): number {
    return this.#bucket.address(key).partition;
  }

  props(): Promise<BucketProps> {
    return this.#run(() => ({ ...this.#bucket.props }));
  }

  setProps(props: Partial<BucketProps>, ...extra: unknown[]): Promise<void> {
    return this.#run(() => this.#commitProps(parseProps('setProps', props, extra)));
  }

  resetProps(): Promise<void> {
    return this.#run(() => this.#commitProps(undefined));
  }

  preflist(key: Key): PreflistItem[] {
    const { detector, placement } = this.#modules;
    const isUp = (node: string): boolean => detector.isRunning(node) && !detector.isUnreachable(node);
    return preferenceList(placement.owners, this.partitionOf(key), this.#bucket.props.nVal, isUp);
  }

  inspect(key: Key): Promise<InspectedCopy<Value, Text>[]> {
    return this.#run(async () => {
      const copies = await this.#modules.inspector.inspect(this.#bucket.address(key));
      return copies.map((copy) => presentCopy(this.#bucket, copy) as InspectedCopy<Value, Text>);
    });
  }

  /** The raw handle on the same bucket. It is not public. */
  raw(): RawBucket {
    return new BucketHandle(this.#modules, this.#bucket.raw()) as RawBucket;
  }

  #ifRaw<Options>(options: Options): Options | undefined {
    return this.#bucket.isRaw ? options : undefined;
  }

  #run<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    return this.#modules.gate.run(work);
  }

  #write<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    const admitted = (): Promise<Result> | Result => {
      this.#bucket.quota?.admit('writes');
      return work();
    };
    return this.#run(admitted).catch(refuse);
  }

  /** A put, a delete and an update always store a version, so the result is never undefined. */
  #submit(prepared: PreparedWrite, options: WriteOptions, batcher?: Batcher): Promise<StoredObject> {
    const { operation, address, intent } = prepared;
    const { pipeline, settings } = this.#modules;
    const durability = durabilityOf(this.#bucket.props, settings.sync, options);
    const write = (request: RequestContext): Promise<unknown> =>
      pipeline.write(request, address, intent, durability, batcher);
    return this.#bucket.timed(operation, options, write) as Promise<StoredObject>;
  }

  #where(query: AnyQuery, given: { update: unknown } | undefined, options: UpdateWhereOptions): Promise<Job> {
    return this.#write(async () => {
      const { selection, update } = parseWhere(this.#bucket, query, given, options);
      const started = await this.#modules.whereJobs.start(selection, update, { ...options, quota: this.#bucket.quota });
      return awaitJob(started, options);
    });
  }

  #commitProps(props: Partial<BucketProps> | undefined): Promise<void> {
    return this.#modules.metadataStore.commit(({ catalog }) => catalog.setProps(this.#bucket.id, props));
  }

  #needs(subject: string, options: GetOptions): ReadNeeds {
    checkOptions(subject, options, GET_CHECKS);
    this.#bucket.quota?.admit('reads');
    const { props } = this.#bucket;
    const { settings } = this.#modules;
    const { r = props.r, pr = props.pr, consistency: wanted = settings.consistency } = options;
    return {
      source: wanted === 'current' ? 'current' : 'primary',
      r: resolveQuorum('r', r, props.nVal),
      pr: resolveQuorum('pr', pr, props.nVal),
      reserveMs: 0,
    };
  }

  async #get(address: Address, needs: ReadNeeds, options: GetOptions): Promise<BucketObject<Value, Text> | undefined> {
    const object = await this.#bucket.timed('get', options, (request) =>
      this.#modules.getter.get(request, address, needs),
    );
    return object && this.#present(address, object);
  }

  #present(address: Address, object: StoredObject): BucketObject<Value, Text> {
    return presentObject(this.#bucket, address, object) as BucketObject<Value, Text>;
  }
}
