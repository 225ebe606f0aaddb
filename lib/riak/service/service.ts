import type { RawBucket, RawCluster } from '../../api/raw.js';
import type { Encoding } from '../../object/value.js';
import type { Cluster } from '../../ringdex.js';
import { asBuffer, fromBytes, toBytes } from '../../util/bytes.js';
import { Mutex } from '../../util/mutex.js';
import { textOf } from './content.js';
import { deleteObject, fetchObject, randomKey, storeObject } from './objects.js';
import { parseProps, presentProps } from './props.js';
import { answerQuery, timeoutOf } from './query.js';
import { Refusal, refusalOf } from './refusal.js';
import { Counters, ringStats } from './stats.js';
import type {
  BucketPlace,
  Content,
  DeleteOptions,
  FetchOptions,
  IndexAnswer,
  IndexQuery,
  Patience,
  Place,
  PreflistEntry,
  RiakObject,
  RiakProps,
  Stored,
  StoreOptions,
} from './types.js';

const DEFAULT_TYPE = 'default';
const EVERY_KEY = { index: Buffer.from('$bucket'), match: { eq: Buffer.alloc(0) } };

type TypeName = Uint8Array | undefined;

/** Riak's operations on a cluster, for both of its protocols. Every failure is a `Refusal`. */
export class Service {
  /** Clients choose features by the version, so it is that of the Riak whose forms these are. */
  readonly info = { node: 'ringdex@127.0.0.1', version: '3.2.0' } as const;
  readonly counters = new Counters();
  readonly #cluster: RawCluster;
  /** A change of props depends on the props as they stand, so those of one bucket or type go one at a time. */
  readonly #changes = new Map<string, Mutex>();
  /** A type is never dropped, so one look is enough. */
  readonly #knownTypes = new Set([DEFAULT_TYPE]);

  constructor(cluster: Cluster) {
    this.#cluster = cluster as RawCluster;
  }

  /** Undefined if the key is missing or deleted. */
  fetch(place: Place, options: FetchOptions = {}): Promise<RiakObject | undefined> {
    this.counters.add('node_gets');
    return this.#inBucket(place, (bucket) => fetchObject(bucket, filled(place.key, 'Key'), options));
  }

  /** Without a key, it makes one. */
  store(
    place: BucketPlace & { readonly key?: Uint8Array | undefined },
    content: Content,
    options: StoreOptions = {},
  ): Promise<Stored> {
    this.counters.add('node_puts');
    return this.#inBucket(place, (bucket) =>
      storeObject(bucket, filled(place.key ?? randomKey(), 'Key'), content, options),
    );
  }

  /** A missing key is no error. */
  delete(place: Place, options: DeleteOptions = {}): Promise<void> {
    this.counters.add('node_puts');
    return this.#inBucket(place, (bucket) => deleteObject(bucket, filled(place.key, 'Key'), options));
  }

  /** Rejects if the query is malformed. What goes wrong later is thrown by the batches. */
  query(place: BucketPlace, query: IndexQuery): Promise<IndexAnswer> {
    return this.#inBucket(place, (bucket) => {
      const answer = answerQuery(bucket, query, (count) => {
        this.counters.add('vnode_index_reads');
        this.counters.add('index_rows', count);
      });
      this.counters.add('index_fsm_create');
      return answer;
    });
  }

  /** The library's own handle, for what Riak has no form for. Its calls fail with `RingdexError`s. */
  handle(place: BucketPlace, encoding: Encoding): Promise<RawBucket> {
    return this.#inType(place.type, (type) =>
      this.#cluster.rawBucket(filled(place.bucket, 'Bucket'), { type, encoding }),
    );
  }

  /** The rows' keys are the bucket's, ascending. */
  listKeys(place: BucketPlace, { timeoutMs, signal }: Patience = {}): Promise<IndexAnswer> {
    return this.query(place, { ...EVERY_KEY, timeoutMs, signal });
  }

  listBuckets(typeName: TypeName, patience: Patience = {}): Promise<Uint8Array[]> {
    return this.#inType(typeName, async (type) => {
      const options = { type, timeoutMs: timeoutOf(patience), signal: patience.signal };
      return (await this.#cluster.listRawBuckets(options)).map(toBytes);
    });
  }

  preflist(place: Place): Promise<PreflistEntry[]> {
    return this.#inBucket(place, (bucket) =>
      bucket
        .preflist(filled(place.key, 'Key'))
        .map(({ vnode, node, primary }) => ({ partition: vnode, node, primary })),
    );
  }

  props(place: BucketPlace): Promise<RiakProps> {
    return this.#inBucket(place, async (bucket) => ({
      name: asBuffer(place.bucket).toString(),
      ...presentProps(await bucket.props(), bucket.type === DEFAULT_TYPE),
    }));
  }

  /** Merges `given` into the bucket's own props. */
  setProps(place: BucketPlace, given: RiakProps): Promise<void> {
    return this.#inBucket(place, (bucket) =>
      this.#inTurn(ownerOf(bucket.type, place), async () =>
        bucket.setProps(parseProps(given, await this.props(place))),
      ),
    );
  }

  resetProps(place: BucketPlace): Promise<void> {
    return this.#inBucket(place, (bucket) => this.#inTurn(ownerOf(bucket.type, place), () => bucket.resetProps()));
  }

  typeProps(typeName: TypeName): Promise<RiakProps> {
    return this.#inType(typeName, async (type) => ({
      ...presentProps(await this.#cluster.bucketTypeProps(type), type === DEFAULT_TYPE),
      active: true,
      claimant: this.info.node,
    }));
  }

  setTypeProps(typeName: TypeName, given: RiakProps): Promise<void> {
    return this.#inType(typeName, (type) =>
      this.#inTurn(ownerOf(type), async () =>
        this.#cluster.updateBucketType(type, parseProps(given, await this.typeProps(typeName))),
      ),
    );
  }

  /** One flat object, under Riak's names. */
  stats(): Record<string, unknown> {
    return {
      nodename: this.info.node,
      riak_kv_version: this.info.version,
      ...ringStats(this.#cluster),
      ...this.counters.snapshot(),
    };
  }

  #inTurn(owner: string, change: () => Promise<void>): Promise<void> {
    const turns = this.#changes.get(owner) ?? new Mutex();
    this.#changes.set(owner, turns);
    return turns.run(change).finally(() => turns.isIdle && this.#changes.delete(owner));
  }

  #inBucket<Result>(place: BucketPlace, work: (bucket: RawBucket) => Result | Promise<Result>): Promise<Result> {
    return this.#inType(place.type, (type) =>
      work(this.#cluster.rawBucket(filled(place.bucket, 'Bucket'), { type, encoding: 'buffer' })),
    );
  }

  async #inType<Result>(name: TypeName, work: (type: string) => Result | Promise<Result>): Promise<Result> {
    try {
      const type = name === undefined ? DEFAULT_TYPE : textOf(filled(name, 'Type'), 'a bucket type');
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

function filled(name: Uint8Array, part: 'Type' | 'Bucket' | 'Key'): Uint8Array {
  if (name.length === 0) throw new Refusal({ kind: 'zero_length', part }, `${part} cannot be zero-length`);
  return name;
}

function ownerOf(type: string, place?: BucketPlace): string {
  return `${type.length} ${type}${place ? fromBytes(place.bucket) : ''}`;
}
