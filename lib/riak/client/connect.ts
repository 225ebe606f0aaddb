import { checkOptions, type Checks, duration, integer } from '../../api/check.js';
import type { Key } from '../../api/object-types.js';
import type { PortableBucket, PortableBucketOptions } from '../../api/portable-types.js';
import type { ByteString } from '../../util/bytes.js';
import { invalidArgument } from '../../util/errors.js';
import { limits } from '../../util/limits.js';
import { parseAddresses } from './address.js';
import { RemoteBucket } from './bucket.js';
import { eventual, refuseMethods } from './options.js';
import { Pool } from './pool.js';
import { Remote } from './remote.js';
import type { ConnectOptions, RiakClient } from './types.js';

const CHECKS: Checks = { consistency: eventual, poolSize: integer(1, limits.connectionsMax), timeoutMs: duration };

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
    return new RemoteBucket(new Remote(this.#pool, this.#indexedTypes, name, options as PortableBucketOptions));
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
  ['status', 'on', 'off', 'quota', 'activeQueries', 'jobs', 'metrics'],
);

/**
 * A client of a Riak cluster, over Protocol Buffers. An address is `riak://host:port`, with commas between several
 * hosts. It resolves once one of them takes a connection.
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
