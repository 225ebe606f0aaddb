import type { BucketProps } from '../metadata/types.js';
import { resolveQuorum } from '../metadata/props.js';
import type { Job } from '../jobs/types.js';
import type { Address } from '../object/address.js';
import { BulkWriter } from '../kv/bulk.js';
import { getObject } from '../kv/get.js';
import type { ReadNeeds } from '../kv/read.js';
import { withOutcome } from '../kv/write.js';
import { preferenceList } from '../ring/ring.js';
import type { Bucket } from './bucket-types.js';
import { checkIterable, mapBounded } from './bulk.js';
import { type Checks, callable, checkOptions, consistency, integer, later, REQUEST_CHECKS } from './check.js';
import { explainQuery } from '../query/explain.js';
import { createIndex, dropIndex, listIndexes } from '../indexing/manager.js';
import { inspectKey } from '../cluster/inspect.js';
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
} from './object-types.js';
import { presentObject, presentWritten } from './present.js';
import { parseProps } from './props.js';
import { queryPage, streamRows } from './queries.js';
import type { AnyQuery, Explanation, IndexStats, Page, StatsOptions } from './query-types.js';
import type { Scope } from './bucket-context.js';
import { WIRE, type WirePutOptions } from './wire.js';
import { countRows, countTerms, indexStats } from './tallies.js';
import type {
  IndexDefinition,
  IndexOptions,
  JobOptions,
  Update,
  UpdateOptions,
  UpdateWhereOptions,
} from './update-types.js';
import { startWhere, updateKey } from './updates.js';
import { type Started, writeAll } from '../kv/write-all.js';
import {
  CONDITION_CHECKS,
  CONTENT_CHECKS,
  durabilityOf,
  prepareDelete,
  preparePut,
  submit,
  WRITE_CHECKS,
} from './writes.js';

const GET_CHECKS: Checks = { r: later, pr: later, consistency, ...REQUEST_CHECKS };
const DELETE_CHECKS: Checks = { ...CONDITION_CHECKS, ...WRITE_CHECKS };
const PUT_CHECKS: Checks = { ...CONTENT_CHECKS, ...DELETE_CHECKS };
const ITEM_CHECKS: Checks = { key: later, value: later, ...CONTENT_CHECKS, ...CONDITION_CHECKS };
const PUT_MANY_CHECKS: Checks = { onProgress: callable, concurrency: integer(1), ...WRITE_CHECKS };

/** A write's error that does not yet say what became of it came before anything was sent. */
function refuse(error: unknown): never {
  throw withOutcome(error, false);
}

export class BucketHandle<Value, Text extends Key> implements Bucket<Value, Text> {
  readonly name: string;
  readonly type: string;
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.name = scope.names.bucket;
    this.type = scope.names.type;
    this.#scope = scope;
  }

  put(key: Key, value: Value, options: PutOptions = {}): Promise<PutResult> {
    const scope = this.#scope;
    return this.#write(async () => {
      checkOptions('put', options, PUT_CHECKS);
      const write = preparePut(scope, key, value, options);
      const object = await submit(scope, write, options);
      (options as WirePutOptions)[WIRE]?.onStored?.(presentObject(scope, write.address, object) as never);
      return presentWritten(scope, write.address, object);
    });
  }

  delete(key: Key, options: DeleteOptions = {}): Promise<void> {
    return this.#write(async () => {
      checkOptions('delete', options, DELETE_CHECKS);
      await submit(this.#scope, prepareDelete(this.#scope, key, options), options);
    });
  }

  async putMany(
    items: Iterable<PutManyItem<Value>> | AsyncIterable<PutManyItem<Value>>,
    options: PutManyOptions = {},
  ): Promise<PutManyResult> {
    const scope = this.#scope;
    await this.#write(() => {
      checkIterable(items, 'the items of putMany', true);
      checkOptions('putMany', options, PUT_MANY_CHECKS);
      durabilityOf(scope, options);
    });
    const bulk = new BulkWriter();
    const start = (item: PutManyItem<Value>): Started => {
      checkOptions('an item of putMany', item, ITEM_CHECKS);
      const write = preparePut(scope, item.key, item.value, item);
      const done = scope.engine.run(() => submit(scope, write, options, bulk)).catch(refuse);
      return { done, bytes: write.change.content!.value.length };
    };
    const { concurrency, onProgress, signal } = options;
    const { closure, runtime } = scope.engine.control;
    return writeAll(items, start, { concurrency, onProgress, signal, closure, clock: runtime.clock });
  }

  update(
    key: Key,
    update: Update<Value>,
    options: UpdateOptions<Partial<Value>> = {},
  ): Promise<BucketObject<Value, Text>> {
    return this.#write(() => updateKey(this.#scope, key, update, options)) as Promise<BucketObject<Value, Text>>;
  }

  updateWhere(query: AnyQuery, update: Update<Value>, options: UpdateWhereOptions = {}): Promise<Job> {
    return this.#write(() => startWhere(this.#scope, query, { update }, options));
  }

  deleteWhere(query: AnyQuery, options: JobOptions = {}): Promise<Job> {
    return this.#write(() => startWhere(this.#scope, query, undefined, options));
  }

  createIndex(name: string, options: IndexOptions = {}): Promise<Job> {
    return this.#scope.engine.run(() => createIndex(this.#scope, name, options));
  }

  listIndexes(): Promise<IndexDefinition[]> {
    return this.#scope.engine.run(() => listIndexes(this.#scope));
  }

  dropIndex(name: string): Promise<void> {
    return this.#scope.engine.run(() => dropIndex(this.#scope, name));
  }

  get(key: Key, options: GetOptions = {}): Promise<BucketObject<Value, Text> | undefined> {
    return this.#scope.engine.run(() => this.#get(this.#scope.address(key), this.#needs('get', options), options));
  }

  getMany(keys: Iterable<Key>, options: GetOptions = {}): Promise<(BucketObject<Value, Text> | undefined)[]> {
    return this.#scope.engine.run(() => {
      checkIterable(keys, 'the keys of getMany', false);
      const needs = this.#needs('getMany', options);
      const addresses = Array.from(keys, (key) => this.#scope.address(key));
      return mapBounded(addresses, (address) => this.#get(address, needs, options));
    });
  }

  query(query: AnyQuery): Promise<Page<never>> {
    return this.#scope.engine.run(() => queryPage(this.#scope, query)) as Promise<Page<never>>;
  }

  stream(query: AnyQuery): AsyncGenerator<never, void> {
    return streamRows(this.#scope, query) as AsyncGenerator<never, void>;
  }

  count(query: AnyQuery): Promise<number> {
    return this.#scope.engine.run(() => countRows(this.#scope, query));
  }

  countByTerm(query: AnyQuery): Promise<never[]> {
    return this.#scope.engine.run(() => countTerms(this.#scope, query)) as Promise<never[]>;
  }

  indexStats(index: string, options: StatsOptions = {}): Promise<IndexStats> {
    return this.#scope.engine.run(() => indexStats(this.#scope, index, options));
  }

  explain(query: AnyQuery): Promise<Explanation> {
    return this.#scope.engine.run(() => explainQuery(this.#scope, query));
  }

  partitionOf(key: Key): number {
    return this.#scope.address(key).partition;
  }

  props(): Promise<BucketProps> {
    return this.#scope.engine.run(() => ({ ...this.#scope.props }));
  }

  setProps(props: Partial<BucketProps>, ...extra: unknown[]): Promise<void> {
    const { engine, bucket } = this.#scope;
    return engine.changeCatalog(() => {
      const given = parseProps('setProps', props, extra);
      return (catalog) => catalog.setProps(bucket, given);
    });
  }

  resetProps(): Promise<void> {
    const { engine, bucket } = this.#scope;
    return engine.changeCatalog(() => (catalog) => catalog.setProps(bucket, undefined));
  }

  preflist(key: Key): PreflistItem[] {
    const scope = this.#scope;
    const { placement, detector } = scope.engine.control;
    const isUp = (node: string): boolean => detector.isRunning(node) && !detector.isUnreachable(node);
    return preferenceList(placement.owners, scope.address(key).partition, scope.props.nVal, isUp);
  }

  inspect(key: Key): Promise<InspectedCopy<Value, Text>[]> {
    const scope = this.#scope;
    return scope.engine.run(() => inspectKey(scope, scope.address(key))) as Promise<InspectedCopy<Value, Text>[]>;
  }

  [WIRE](): Bucket<Uint8Array, Uint8Array> {
    return new BucketHandle(this.#scope.raw());
  }

  #write<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    const admitted = (): Promise<Result> | Result => {
      this.#scope.quota?.admit('writes');
      return work();
    };
    return this.#scope.engine.run(admitted).catch(refuse);
  }

  #needs(subject: string, options: GetOptions): ReadNeeds {
    checkOptions(subject, options, GET_CHECKS);
    this.#scope.quota?.admit('reads');
    const { props, engine } = this.#scope;
    const { r = props.r, pr = props.pr, consistency: wanted = engine.control.settings.consistency } = options;
    return {
      source: wanted === 'current' ? 'current' : 'primary',
      r: resolveQuorum('r', r, props.nVal),
      pr: resolveQuorum('pr', pr, props.nVal),
      reserveMs: 0,
    };
  }

  async #get(address: Address, needs: ReadNeeds, options: GetOptions): Promise<BucketObject<Value, Text> | undefined> {
    const object = await this.#scope.request('get', options, (call) => getObject(call, address, needs));
    return object && (presentObject(this.#scope, address, object) as BucketObject<Value, Text>);
  }
}
