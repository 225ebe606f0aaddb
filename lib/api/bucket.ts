import type { FeedService } from '../cluster/feed-service.js';
import type { CallGate } from '../cluster/gate.js';
import type { Inspector } from '../cluster/inspect.js';
import type { ObjectService } from '../cluster/object-service.js';
import type { QueryService } from '../cluster/query-service.js';
import type { FeedJobs } from '../feed/jobs.js';
import { presentIndex } from '../indexing/declare.js';
import type { IndexManager } from '../indexing/manager.js';
import type { IndexDefinition } from '../indexing/types.js';
import { awaitJob } from '../jobs/await.js';
import type { Job } from '../jobs/types.js';
import type { WhereJobs } from '../jobs/where.js';
import type { StartedWrite } from '../kv/bulk.js';
import type { Catalog } from '../metadata/catalog.js';
import type { BucketProps } from '../metadata/types.js';
import type { Explanation, IndexStats } from '../query/types.js';
import { invalidArgument, show } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import type { Bucket, IndexOptions, JobOptions, Update, UpdateOptions, UpdateWhereOptions } from './bucket-types.js';
import type { ChangesOptions } from './change-types.js';
import { checkFeed } from './changes.js';
import { checkIterable, checkOptions, type Checks, parseProps, refuseExtra, REQUEST_CHECKS } from './check.js';
import type { FieldIndexOptions } from './document-types.js';
import { parseDropped, parseIndex } from './indexes.js';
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
import { presentCopy, presentObject, presentRead, presentWritten } from './present.js';
import { BucketQueries } from './queries.js';
import type { AggregateQuery, AnyQuery, Page, StatsOptions } from './query-types.js';
import type { RawBucket, RawPutOptions, RawQueryOptions } from './raw.js';
import { parseWhereJob, prepareUpdate, UPDATE_CHECKS } from './updates.js';
import { CONDITION_CHECKS, CONTENT_CHECKS, prepareDelete, preparePut, WRITE_CHECKS } from './writes.js';
import * as is from './is.js';

const GET_CHECKS: Checks = { r: is.checkedLater, pr: is.checkedLater, consistency: is.consistency, ...REQUEST_CHECKS };
const DELETE_CHECKS: Checks = { ...CONDITION_CHECKS, ...WRITE_CHECKS };
const PUT_CHECKS: Checks = { ...CONTENT_CHECKS, ...DELETE_CHECKS };
const PLAIN_UPDATE_CHECKS: Checks = { ...UPDATE_CHECKS, ...WRITE_CHECKS };
export const ITEM_CHECKS: Checks = {
  key: is.checkedLater,
  value: is.checkedLater,
  ...CONTENT_CHECKS,
  ...CONDITION_CHECKS,
};
export const PUT_MANY_CHECKS: Checks = {
  onProgress: is.callable,
  onError: is.callable,
  concurrency: is.integer(1),
  ...WRITE_CHECKS,
};

export interface BucketDeps {
  readonly catalog: Pick<Catalog, 'settings'>;
  readonly feedJobs: Pick<FeedJobs, 'setProps'>;
  readonly feeds: FeedService;
  readonly whereJobs: WhereJobs;
  readonly indexManager: IndexManager;
  readonly gate: CallGate;
  readonly objects: ObjectService;
  readonly queries: QueryService;
  readonly inspector: Inspector;
}

/** The handle that `cluster.bucket` returns. It checks arguments, calls the module that does the work, and presents results. */
export class BucketHandle implements Bucket<unknown, Key> {
  readonly name: string;
  readonly type: string;
  readonly #deps: BucketDeps;
  readonly #bucket: BucketContext;
  readonly #queries: BucketQueries;

  constructor(deps: BucketDeps, bucket: BucketContext) {
    this.name = bucket.names.bucket;
    this.type = bucket.names.type;
    this.#deps = deps;
    this.#bucket = bucket;
    this.#queries = new BucketQueries(deps.queries, bucket);
  }

  put(key: Key, value: unknown, options: PutOptions = {}, rawOptions?: RawPutOptions): Promise<PutResult> {
    const bucket = this.#bucket;
    const raw = this.#ifRaw(rawOptions);
    return this.#deps.objects.admitWrite(this.#bucket, async () => {
      checkOptions('put', options, PUT_CHECKS);
      const write = preparePut(bucket, key, value, options, raw?.attributes);
      const object = await this.#deps.objects.write(bucket, write, options);
      raw?.onStored?.(presentObject(bucket, write.address, object) as never);
      return presentWritten(bucket, write.address, object);
    });
  }

  delete(key: Key, options: DeleteOptions = {}): Promise<void> {
    return this.#deps.objects.admitWrite(this.#bucket, async () => {
      checkOptions('delete', options, DELETE_CHECKS);
      await this.#deps.objects.write(this.#bucket, prepareDelete(this.#bucket, key, options), options);
    });
  }

  async putMany(
    items: Iterable<PutManyItem<unknown>> | AsyncIterable<PutManyItem<unknown>>,
    options: PutManyOptions = {},
  ): Promise<Required<PutManyResult>> {
    await this.#deps.objects.admitWrite(this.#bucket, () => {
      checkIterable(items, 'the items of putMany', true);
      checkOptions('putMany', options, PUT_MANY_CHECKS);
      this.#deps.objects.durabilityOf(this.#bucket, options);
    });
    return this.#deps.objects.writeAll(items, this.batchedPuts(options), options) as Promise<Required<PutManyResult>>;
  }

  /** Returns what starts each put of one `putMany`. It is not public: the simulator uses it to record the puts one by one. */
  batchedPuts(options: WriteOptions): (item: PutManyItem<unknown>) => StartedWrite & { result(): Promise<PutResult> } {
    const start = this.#deps.objects.batch(this.#bucket, options);
    return (item) => {
      checkOptions('an item of putMany', item, ITEM_CHECKS);
      const write = preparePut(this.#bucket, item.key, item.value, item);
      const done = start(write);
      return { done, bytes: write.bytes, result: async () => presentWritten(this.#bucket, write.address, await done) };
    };
  }

  update(key: Key, update: Update<unknown>, options: UpdateOptions<unknown> = {}): Promise<BucketObject<unknown, Key>> {
    return this.#deps.objects.admitWrite(this.#bucket, async () => {
      checkOptions('update', options, PLAIN_UPDATE_CHECKS);
      const write = prepareUpdate(this.#bucket, key, update, options);
      const object = await this.#deps.objects.write(this.#bucket, write, options);
      return presentObject(this.#bucket, write.address, object);
    });
  }

  updateWhere(query: AnyQuery, update: Update<unknown>, options: UpdateWhereOptions = {}): Promise<Job> {
    return this.#where(query, { update }, options);
  }

  deleteWhere(query: AnyQuery, options: JobOptions = {}): Promise<Job> {
    return this.#where(query, undefined, options);
  }

  createIndex(index: unknown, options: IndexOptions & FieldIndexOptions = {}): Promise<Job> {
    return this.#deps.gate.run(async () => {
      const [field, request] = parseIndex(this.#bucket, index, options);
      return awaitJob(await this.#deps.indexManager.create(this.#bucket.id, field, request), options);
    });
  }

  listIndexes(): Promise<IndexDefinition[]> {
    return this.#deps.gate.run(() => this.#deps.catalog.settings(this.#bucket.id).indexes.map(presentIndex));
  }

  dropIndex(index: unknown, ...extra: unknown[]): Promise<void> {
    const [{ catalog, gate, indexManager }, { id }] = [this.#deps, this.#bucket];
    return gate.run(() => {
      refuseExtra('dropIndex', extra);
      return indexManager.drop(id, parseDropped(index, catalog.settings(id).indexes));
    });
  }

  get(key: Key, options: GetOptions = {}): Promise<BucketObject<unknown, Key> | undefined> {
    return this.#deps.gate.run(async () => {
      const address = this.#bucket.address(key);
      checkOptions('get', options, GET_CHECKS);
      return presentRead(this.#bucket, address, await this.#deps.objects.get(this.#bucket, address, options));
    });
  }

  getMany(keys: Iterable<Key>, options: GetOptions = {}): Promise<(BucketObject<unknown, Key> | undefined)[]> {
    return this.#deps.gate.run(async () => {
      checkIterable(keys, 'the keys of getMany', false);
      checkOptions('getMany', options, GET_CHECKS);
      const addresses = Array.from(keys, (key) => this.#bucket.address(key));
      const objects = await this.#deps.objects.getMany(this.#bucket, addresses, options);
      return objects.map((object, at) => presentRead(this.#bucket, addresses[at]!, object));
    });
  }

  query(query: AnyQuery, raw?: RawQueryOptions): Promise<Page<never>> {
    return this.#deps.gate.run(() => this.#queries.page(query, this.#ifRaw(raw))) as Promise<Page<never>>;
  }

  stream(query: AnyQuery, raw?: RawQueryOptions): AsyncGenerator<never, void> {
    return this.#queries.stream(query, this.#ifRaw(raw)) as AsyncGenerator<never, void>;
  }

  changes(options: ChangesOptions = {}): AsyncGenerator<never, void> {
    return this.#deps.feeds.changes(this.#bucket, () => checkFeed(this.#bucket, options)) as AsyncGenerator<
      never,
      void
    >;
  }

  count(query: AnyQuery): Promise<number> {
    return this.#deps.gate.run(() => this.#queries.count(query));
  }

  countByTerm(query: AnyQuery): Promise<never[]> {
    return this.#deps.gate.run(() => this.#queries.countByTerm(query)) as Promise<never[]>;
  }

  aggregate(query: AggregateQuery): Promise<never[]> {
    return this.#deps.gate.run(() => this.#queries.aggregate(query)) as Promise<never[]>;
  }

  indexStats(index: string, options: StatsOptions = {}): Promise<IndexStats> {
    return this.#deps.gate.run(() => this.#queries.indexStats(index, options));
  }

  explain(query: AnyQuery | AggregateQuery): Promise<Explanation> {
    return this.#deps.gate.run(() => this.#queries.explain(query));
  }

  partitionOf(key: Key): number {
    return this.#bucket.address(key).partition;
  }

  props(): Promise<BucketProps> {
    return this.#deps.gate.run(() => ({ ...this.#deps.catalog.settings(this.#bucket.id).props }));
  }

  setProps(props: Partial<BucketProps>, ...extra: unknown[]): Promise<void> {
    return this.#deps.gate.run(() => this.#commitProps(parseProps('setProps', props, extra)));
  }

  resetProps(): Promise<void> {
    return this.#deps.gate.run(() => this.#commitProps(undefined));
  }

  preflist(key: Key): PreflistItem[] {
    return this.#deps.inspector.preflist(this.#bucket.address(key));
  }

  inspect(key: Key): Promise<InspectedCopy<unknown, Key>[]> {
    return this.#deps.gate.run(async () => {
      const copies = await this.#deps.inspector.inspect(this.#bucket.address(key));
      return copies.map((copy) => presentCopy(this.#bucket, copy));
    });
  }

  /** What the handle stands for, if it was made with these modules. It is not public: `tx.use` calls it. */
  contextIn(deps: BucketDeps): BucketContext | undefined {
    return deps.gate === this.#deps.gate ? this.#bucket : undefined;
  }

  /** The raw handle on the same bucket. It is not public. */
  raw(): RawBucket {
    return new BucketHandle(this.#deps, this.#bucket.raw()) as RawBucket;
  }

  #ifRaw<Options>(options: Options): Options | undefined {
    return this.#bucket.isRaw ? options : undefined;
  }

  #where(query: AnyQuery, given: { update: unknown } | undefined, options: UpdateWhereOptions): Promise<Job> {
    return this.#deps.objects.admitWrite(this.#bucket, async () => {
      const { selection, update } = parseWhereJob(this.#bucket, query, given, options);
      const started = await this.#deps.whereJobs.start(selection, update, { ...options, quota: this.#bucket.quota });
      return awaitJob(started, options);
    });
  }

  #commitProps(props: Partial<BucketProps> | undefined): Promise<void> {
    return this.#deps.feedJobs.setProps(this.#bucket.id, props);
  }
}

/** What a handle stands for. The simulator wraps handles, so this asks the handle, and does not test its class. */
export function contextIn(deps: BucketDeps, bucket: unknown): BucketContext {
  const context = (bucket as Partial<BucketHandle> | undefined)?.contextIn?.(deps);
  if (context) return context;
  const given = bucket instanceof BucketHandle ? 'one of another cluster, or of an earlier opening' : show(bucket);
  throw invalidArgument(`tx.use takes a handle from this cluster's bucket(), not ${given}`);
}
