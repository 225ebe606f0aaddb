import type { Bucket } from '../api/bucket-types.js';
import type { DeleteOptions, RequestOptions } from '../api/object-types.js';
import type { AnyQuery } from '../api/query-types.js';
import type { InvalidCall } from './invalid-calls.js';
import { TRANSFORMS } from './updates.js';
import type { BucketName, Guard, Operation } from './workload.js';

/** What a client's call is made with. */
export interface Access {
  readonly open: (name: BucketName) => Bucket;
  /** Lists the buckets, and records whether this one was among them. */
  readonly listBuckets: (name: BucketName, options: RequestOptions) => Promise<unknown>;
  /** Makes a malformed call, outside the history, and reports it if that is not refused. */
  readonly blunder: (which: InvalidCall, name: BucketName) => Promise<void>;
  readonly request: RequestOptions;
}

async function drain(rows: AsyncIterator<unknown>): Promise<void> {
  while (!(await rows.next()).done);
}

/** Makes one call at a time, and remembers the contexts and the continuation that it was given. */
export class Client {
  readonly #contexts = new Map<string, string | undefined>();
  #next: { readonly bucket: BucketName; readonly query: AnyQuery } | undefined;

  async perform(operation: Operation, { open, listBuckets, blunder, request }: Access): Promise<unknown> {
    const bucket = open(operation.bucket);
    switch (operation.op) {
      case 'put': {
        const { key, value, indexes, ttlMs } = operation;
        const options = { ...this.#guard(operation), ...operation.options, indexes, ttlMs, ...request };
        return this.#remember(operation, await bucket.put(key, value, options));
      }
      case 'putMany':
        return bucket.putMany(operation.items, request);
      case 'update': {
        const { key, update, options } = operation;
        const change = typeof update === 'string' ? TRANSFORMS[update](operation.id) : update;
        return this.#remember(operation, await bucket.update(key, change, { ...options, ...request }));
      }
      case 'delete':
        return bucket.delete(operation.key, { ...this.#guard(operation), ...operation.options, ...request });
      case 'get':
        return this.#remember(operation, await bucket.get(operation.key, { ...operation.options, ...request }));
      case 'getMany':
        return bucket.getMany(operation.keys, request);
      case 'count':
        return bucket.count({ ...operation.query, ...request });
      case 'countByTerm':
        return bucket.countByTerm({ ...operation.query, ...request });
      case 'indexStats':
        return bucket.indexStats(operation.index, request);
      case 'explain':
        return bucket.explain({ ...operation.query, ...request });
      case 'blunder':
        return blunder(operation.which, operation.bucket);
      case 'listBuckets':
        return listBuckets(operation.bucket, request);
      case 'stream':
        return drain(bucket.stream({ ...operation.query, ...request }));
      case 'query':
      case 'nextPage': {
        const { bucket: name, query } =
          operation.op === 'query' ? operation : (this.#next ?? { ...operation, query: { index: '$key', limit: 3 } });
        const { continuation } = await open(name).query({ ...query, ...request });
        if (continuation || operation.op === 'nextPage')
          this.#next = continuation ? { bucket: name, query: { ...query, continuation } } : undefined;
        return undefined;
      }
    }
  }

  #remember({ bucket, key }: { bucket: string; key: string }, result: { context: string } | undefined): void {
    this.#contexts.set(`${bucket} ${key}`, result?.context);
  }

  #guard({ bucket, key, guard }: { bucket: string; key: string; guard: Guard }): DeleteOptions {
    if (guard === 'ifAbsent') return { ifAbsent: true };
    const context = this.#contexts.get(`${bucket} ${key}`);
    return guard === 'none' || context === undefined ? {} : { [guard]: context };
  }
}
