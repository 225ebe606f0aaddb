/// <reference lib="esnext.disposable" preserve="true" />
import { checkOptions, type Checks } from '../api/check.js';
import * as is from '../api/is.js';
import type { Key } from '../api/object-types.js';
import type { PortableBucket, PortableBucketOptions } from '../api/portable-types.js';
import type { ByteString } from '../util/bytes.js';
import { invalidArgument } from '../util/errors.js';
import { limits } from '../util/limits.js';
import { RemoteBucket } from './client/bucket.js';
import { parseAddresses } from './client/connection.js';
import { eventual, refuseMethods } from './client/options.js';
import { Pool } from './client/pool.js';
import { RemoteContext } from './client/remote.js';

export type {
  PortableBucket,
  PortableBucketOptions,
  PortableContentOptions,
  PortableDeleteOptions,
  PortableGetOptions,
  PortableIndexes,
  PortableObject,
  PortablePage,
  PortablePutManyItem,
  PortablePutManyOptions,
  PortablePutOptions,
  PortablePutResult,
  PortableQuery,
  PortableRequestOptions,
  PortableRow,
  PortableSibling,
  PortableTerm,
  PortableWriteOptions,
} from '../api/portable-types.js';
export { attach } from '../share/attach.js';
export type { AttachedCluster } from '../share/types.js';
export { RingdexError } from '../util/errors.js';
export { type CopyOptions, type CopyResult, copyBucket } from './copy.js';

export interface ConnectOptions {
  /** Required, so that nobody gives up `'current'` unawares: Riak's queries can miss acknowledged writes. */
  readonly consistency: 'eventual';
  /** How many requests may be under way at once, and so how many connections each host may get. The default is 16. */
  readonly poolSize?: number | undefined;
  /** For each request of a call that has no `timeoutMs` of its own. The default is 5,000. */
  readonly timeoutMs?: number | undefined;
}

type Binary = { readonly binary: true };
type Textual = { readonly binary?: false | undefined };
type Utf8 = { readonly encoding: 'utf8' };
type Raw = { readonly encoding: 'buffer' };

export interface RiakClient extends AsyncDisposable {
  /** A handle costs nothing, and a bucket needs no creating. */
  bucket<Value extends string = string>(
    name: string,
    options: PortableBucketOptions<Value> & Textual & Utf8,
  ): PortableBucket<Value>;
  bucket<Value extends string = string>(
    name: string,
    options: PortableBucketOptions<Value> & Binary & Utf8,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value extends Uint8Array = Uint8Array>(
    name: string,
    options: PortableBucketOptions<Value> & Textual & Raw,
  ): PortableBucket<Value>;
  bucket<Value extends Uint8Array = Uint8Array>(
    name: string,
    options: PortableBucketOptions<Value> & Binary & Raw,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value = unknown>(name: string, options?: PortableBucketOptions<Value> & Textual): PortableBucket<Value>;
  bucket<Value = unknown>(
    name: string,
    options: PortableBucketOptions<Value> & Binary,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value = unknown>(name: string, options?: PortableBucketOptions<Value>): PortableBucket<Value, Key>;

  /** Lets the gets and writes under way finish, fails open queries with `CLOSED`, and closes the connections. */
  close(): Promise<void>;
}

const CHECKS: Checks = {
  consistency: eventual,
  poolSize: is.integer(1, limits.connectionsMax),
  timeoutMs: is.duration,
};

class Client implements RiakClient {
  readonly #pool: Pool;
  readonly #indexedTypes = new Set<ByteString>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  bucket<Value, Text extends Key>(
    name: string,
    options: PortableBucketOptions<Value> = {},
  ): PortableBucket<Value, Text> {
    return new RemoteBucket(new RemoteContext(this.#pool, this.#indexedTypes, name, options as PortableBucketOptions));
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

refuseMethods(
  Client.prototype,
  [
    'listBuckets',
    'createBucketType',
    'updateBucketType',
    'bucketTypeProps',
    'listBucketTypes',
    'transaction',
    'stop',
    'start',
    'join',
    'leave',
    'replace',
    'remove',
    'settle',
    'repair',
    'compact',
    'backup',
  ],
  ['status', 'on', 'once', 'off', 'quota', 'activeQueries', 'jobs', 'metrics'],
);

/**
 * A client of a Riak cluster, over Protocol Buffers. An address is `riak://host:port`, with commas between several
 * hosts. It resolves once one of them takes a connection.
 * @example
 * const riak = await connect('riak://127.0.0.1:8087', { consistency: 'eventual' });
 * await riak.bucket('users').put('ann', { name: 'Ann' });
 */
export async function connect(addresses: string | readonly string[], options: ConnectOptions): Promise<RiakClient> {
  const hosts = parseAddresses(addresses);
  checkOptions('connect', options ?? {}, CHECKS);
  if (options?.consistency === undefined) {
    throw invalidArgument("connect needs consistency: 'eventual', because Riak's reads can miss acknowledged writes");
  }
  const pool = new Pool(hosts, options.poolSize ?? 16, options.timeoutMs ?? 5000);
  await pool.open();
  return new Client(pool);
}
