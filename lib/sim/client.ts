import type { Bucket } from '../api/bucket-types.js';
import type { DeleteOptions, RequestOptions } from '../api/object-types.js';
import type { AnyQuery } from '../api/query-types.js';
import { type ErrorCode, RingdexError } from '../util/errors.js';
import { losePut } from './aimed-faults.js';
import { rethrowIfBug } from './errors.js';
import { Follower } from './follower.js';
import { TRANSFORMS } from './generators.js';
import type { Harness } from './harness.js';
import { recordListing } from './recording/queries.js';
import { transact } from './transaction-client.js';
import type { BucketName, Guard, Operation } from './workload.js';

/** The options of one call, and how to open the bucket handle that it goes through. */
interface Access {
  readonly open: (name: BucketName) => Bucket;
  readonly request: RequestOptions;
}

/** Lists the buckets, and records whether this one was among them. */
function listBuckets(
  { cluster, recorder, inventory }: Harness,
  name: string,
  request: RequestOptions,
): Promise<unknown> {
  const [own, type] = inventory.buckets.get(name)!;
  return recordListing(name, recorder, async () => (await cluster.listBuckets({ ...request, type })).includes(own));
}

async function drain(rows: AsyncIterator<unknown>): Promise<void> {
  while (!(await rows.next()).done);
}

/** Makes one call at a time, and remembers the contexts and the continuation that it was given. */
export class Client {
  readonly #contexts = new Map<string, string | undefined>();
  #next: { readonly bucket: BucketName; readonly query: AnyQuery } | undefined;

  /** A client follows one bucket at most. */
  follower: Follower | undefined;

  async perform(harness: Harness, operation: Operation, { open, request }: Access): Promise<unknown> {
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
      case 'transaction':
        return transact(harness, operation, request);
      case 'lostPut':
        return losePut(harness, operation.bucket, operation, request);
      case 'follow':
        return (this.follower ??= new Follower(harness, operation.bucket)).follow(operation, request);
      case 'setFeed':
        // The call waits for a job, which may be unable to end until the cluster is healed.
        return void bucket.setProps({ keepChangesMs: operation.keepChangesMs }).catch(rethrowIfBug);
      case 'count':
        return bucket.count({ ...operation.query, ...request });
      case 'aggregate':
        return bucket.aggregate({ ...operation.query, ...request });
      case 'countByTerm':
        return bucket.countByTerm({ ...operation.query, ...request });
      case 'indexStats':
        return bucket.indexStats(operation.index, request);
      case 'explain':
        return bucket.explain({ ...operation.query, ...request });
      case 'blunder':
        return makeInvalidCall(harness, operation.which, operation.bucket);
      case 'listBuckets':
        return listBuckets(harness, operation.bucket, request);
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

export type InvalidCall = keyof typeof INVALID_CALLS;

/**
 * Malformed calls, each with the error code that must refuse it. None is recorded, so any trace that one left in the
 * store would show as an anomaly.
 */
export const INVALID_CALLS = {
  numberAsIndex: ['INVALID_ARGUMENT', (bucket) => bucket.query({ index: 5 as never })],
  numberAsDeclaration: ['INVALID_INDEX', (bucket) => bucket.createIndex(5 as never)],
  twoLowerBounds: ['INVALID_ARGUMENT', (bucket) => bucket.query({ index: 'size_int', gt: 1, gte: 2 })],
  badRegex: ['INVALID_ARGUMENT', (bucket) => bucket.query({ index: 'tag_bin', termRegex: '(' })],
  badContinuation: ['INVALID_CONTINUATION', (bucket) => bucket.query({ index: '$key', continuation: 'AAAA' })],
  badContext: ['INVALID_ARGUMENT', (bucket) => bucket.put('k0', {}, { context: 'AAAA' })],
  fractionAsTerm: ['INVALID_INDEX', (bucket) => bucket.put('k0', {}, { indexes: { size_int: 0.5 } })],
  offTheGlobe: [
    'INVALID_INDEX',
    (bucket) => bucket.put('k0', {}, { indexes: { at_geo: { type: 'Point', coordinates: [200, 0] } } }),
  ],
  longTerm: ['LIMIT_EXCEEDED', (bucket) => bucket.put('k0', {}, { indexes: { tag_bin: 'x'.repeat(2 ** 17) } })],
  setInValue: ['ENCODING', (bucket) => bucket.put('k0', { parts: [{ tags: new Set() }] })],
} satisfies Record<string, [ErrorCode, (bucket: Bucket) => Promise<unknown>]>;

async function makeInvalidCall(harness: Harness, which: InvalidCall, recordedName: string): Promise<void> {
  const { inventory, unrecorded } = harness;
  const [name, type] = inventory.buckets.get(recordedName)!;
  const [code, call] = INVALID_CALLS[which];
  const result = await call(unrecorded.bucket(name, { type })).then(
    () => 'success',
    (error: unknown) => (error instanceof RingdexError ? error.code : String(error)),
  );
  harness.expect(result === code || result === 'CLOSED', `a malformed call, ${which}, ended with ${result}`);
}
