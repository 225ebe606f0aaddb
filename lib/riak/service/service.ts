import { LRUCache } from 'lru-cache';
import type { RawBucket, RawCluster } from '../../api/raw.js';
import type { Encoding } from '../../object/value.js';
import type { Cluster } from '../../ringdex.js';
import { asBuffer, fromBytes, toBytes } from '../../util/bytes.js';
import { KeyedMutex } from '../../util/mutex.js';
import { textOf } from './content.js';
import { deleteObject, fetchObject, randomKey, storeObject } from './objects.js';
import { parseProps, presentProps } from './props.js';
import { answerQuery, timeoutOf } from './query.js';
import { Refusal, refusalOf } from './refusal.js';
import { RequestStats, ringStats } from './stats.js';
import type * as riak from './types.js';

const DEFAULT_TYPE = 'default';
const EVERY_KEY = { index: Buffer.from('$bucket'), match: { eq: Buffer.alloc(0) } };

type TypeName = Uint8Array | undefined;

/** Riak's operations on a cluster, for both of its protocols. Every failure is a `Refusal`. */
export class Service {
  /** Clients choose features by the version, so this is the version of Riak that the server imitates. */
  readonly info = { node: 'ringdex@127.0.0.1', version: '3.2.0' } as const;
  readonly requestStats = new RequestStats();
  #cluster: RawCluster;
  /** A change of props depends on the props as they stand, so those of one bucket or type go one at a time. */
  readonly #changes = new KeyedMutex();
  readonly #handles = new LRUCache<string, RawBucket>({ max: 256 });
  /** A bucket type is never dropped, so each is looked up only once. */
  #knownTypes = new Set([DEFAULT_TYPE]);

  constructor(cluster: Cluster) {
    this.#cluster = cluster as RawCluster;
  }

  /** Serves another cluster from now on. */
  switchTo(cluster: Cluster): void {
    this.#cluster = cluster as RawCluster;
    this.#handles.clear();
    this.#knownTypes = new Set([DEFAULT_TYPE]);
  }

  /** Resolves to undefined if the key is missing or deleted. */
  fetch(location: riak.ObjectLocation, options: riak.FetchOptions = {}): Promise<riak.RiakObject | undefined> {
    this.requestStats.add('node_gets');
    return this.#inBucket(location, (bucket) => fetchObject(bucket, nonEmpty(location.key, 'Key'), options));
  }

  /** If the location has no key, the object gets a random one. */
  store(
    location: riak.BucketLocation & Partial<riak.ObjectLocation>,
    content: riak.Content,
    options: riak.StoreOptions = {},
  ): Promise<riak.Stored> {
    this.requestStats.add('node_puts');
    return this.#inBucket(location, (bucket) =>
      storeObject(bucket, nonEmpty(location.key ?? randomKey(), 'Key'), content, options),
    );
  }

  /** A missing key is no error. */
  delete(location: riak.ObjectLocation, options: riak.DeleteOptions = {}): Promise<void> {
    this.requestStats.add('node_puts');
    return this.#inBucket(location, (bucket) => deleteObject(bucket, nonEmpty(location.key, 'Key'), options));
  }

  /** Rejects if the query is malformed. What goes wrong later is thrown by the batches. */
  query(location: riak.BucketLocation, query: riak.IndexQuery): Promise<riak.IndexAnswer> {
    return this.#inBucket(location, (bucket) => {
      const answer = answerQuery(bucket, query, (count) => {
        this.requestStats.add('vnode_index_reads');
        this.requestStats.add('index_rows', count);
      });
      this.requestStats.add('index_fsm_create');
      return answer;
    });
  }

  /** The library's own handle, for what Riak has no form for. Its calls fail with `RingdexError`s. */
  handle(location: riak.BucketLocation, encoding: Encoding): Promise<RawBucket> {
    return this.#inType(location.type, (type) => this.#bucket(type, location, encoding));
  }

  /** Lists the bucket's keys as rows, in ascending order. */
  listKeys(location: riak.BucketLocation, { timeoutMs, signal, via }: riak.Timeouts = {}): Promise<riak.IndexAnswer> {
    return this.query(location, { ...EVERY_KEY, timeoutMs, signal, via });
  }

  listBuckets(typeName: TypeName, timeouts: riak.Timeouts = {}): Promise<Uint8Array[]> {
    return this.#inType(typeName, async (type) => {
      const options = { type, timeoutMs: timeoutOf(timeouts), signal: timeouts.signal };
      return (await this.#cluster.listRawBuckets(options)).map(toBytes);
    });
  }

  preflist(location: riak.ObjectLocation): Promise<{ partition: number; node: string; primary: boolean }[]> {
    return this.#inBucket(location, (bucket) =>
      bucket
        .preflist(nonEmpty(location.key, 'Key'))
        .map(({ vnode, node, primary }) => ({ partition: vnode, node, primary })),
    );
  }

  props(location: riak.BucketLocation): Promise<riak.RiakProps> {
    return this.#inBucket(location, async (bucket) => ({
      name: asBuffer(location.bucket).toString(),
      ...presentProps(await bucket.props(), bucket.type === DEFAULT_TYPE),
    }));
  }

  /** Merges `given` into the bucket's own props. */
  setProps(location: riak.BucketLocation, given: riak.RiakProps): Promise<void> {
    return this.#inBucket(location, (bucket) =>
      this.#changes.run(lockKeyOf(bucket.type, location), async () =>
        bucket.setProps(parseProps(given, await this.props(location))),
      ),
    );
  }

  resetProps(location: riak.BucketLocation): Promise<void> {
    return this.#inBucket(location, (bucket) =>
      this.#changes.run(lockKeyOf(bucket.type, location), () => bucket.resetProps()),
    );
  }

  typeProps(typeName: TypeName): Promise<riak.RiakProps> {
    return this.#inType(typeName, async (type) => ({
      ...presentProps(await this.#cluster.bucketTypeProps(type), type === DEFAULT_TYPE),
      active: true,
      claimant: this.info.node,
    }));
  }

  setTypeProps(typeName: TypeName, given: riak.RiakProps): Promise<void> {
    return this.#inType(typeName, (type) =>
      this.#changes.run(lockKeyOf(type), async () =>
        this.#cluster.updateBucketType(type, parseProps(given, await this.typeProps(typeName))),
      ),
    );
  }

  /** Returns the server's statistics as one flat object, under Riak's names. */
  stats(): Record<string, unknown> {
    return {
      nodename: this.info.node,
      riak_kv_version: this.info.version,
      ...ringStats(this.#cluster),
      ...this.requestStats.snapshot(),
    };
  }

  #inBucket<Result>(
    location: riak.BucketLocation,
    work: (bucket: RawBucket) => Result | Promise<Result>,
  ): Promise<Result> {
    return this.#inType(location.type, (type) => work(this.#bucket(type, location, 'buffer')));
  }

  #bucket(type: string, { bucket }: riak.BucketLocation, encoding: Encoding): RawBucket {
    const name = `${encoding} ${type.length} ${type}${fromBytes(nonEmpty(bucket, 'Bucket'))}`;
    if (!this.#handles.has(name)) this.#handles.set(name, this.#cluster.rawBucket(bucket, { type, encoding }));
    return this.#handles.get(name)!;
  }

  async #inType<Result>(name: TypeName, work: (type: string) => Result | Promise<Result>): Promise<Result> {
    try {
      const type = name === undefined ? DEFAULT_TYPE : textOf(nonEmpty(name, 'Type'), 'a bucket type');
      if (!this.#knownTypes.has(type)) await this.#findType(type);
      return await work(type);
    } catch (error) {
      throw refusalOf(error);
    }
  }

  async #findType(type: string): Promise<void> {
    try {
      await this.#cluster.bucketTypeProps(type);
      this.#knownTypes.add(type);
    } catch (error) {
      const { reason, message } = refusalOf(error);
      throw reason.kind === 'invalid' ? new Refusal({ kind: 'no_type', type }, message) : error;
    }
  }
}

function nonEmpty(name: Uint8Array, part: 'Type' | 'Bucket' | 'Key'): Uint8Array {
  if (name.length === 0) throw new Refusal({ kind: 'zero_length', part }, `${part} cannot be zero-length`);
  return name;
}

function lockKeyOf(type: string, location?: riak.BucketLocation): string {
  return `${type.length} ${type}${location ? fromBytes(location.bucket) : ''}`;
}
