import type { PreparedWrite } from '../cluster/object-service.js';
import type { Charge } from '../cluster/transaction-service.js';
import type { Address } from '../object/address.js';
import type { StoredObject } from '../object/record.js';
import type { TransactionRun } from '../transactions/run.js';
import { endedError, type Workspace } from '../transactions/workspace.js';
import { RingdexError } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import { checkIterable, checkOptions, type Checks, refuseExtra } from './check.js';
import type { Conditions, ContentOptions, PutResult } from './object-types.js';
import type { Key } from './portable-types.js';
import { type AnyObject, presentObject, presentRead, presentWritten } from './present.js';
import type { Transaction, TransactionBucket, TransactionUpdateOptions } from './transaction-types.js';
import { prepareUpdate, UPDATE_CHECKS } from './updates.js';
import { CONDITION_CHECKS, CONTENT_CHECKS, prepareDelete, preparePut } from './writes.js';

const PUT_CHECKS: Checks = { ...CONTENT_CHECKS, ...CONDITION_CHECKS };

/** Checks that a value is one of this cluster's bucket handles, and returns what it stands for. */
export type ContextOf = (bucket: unknown) => BucketContext;

/** The `tx` that one run of a transaction's function is given. */
export function transactionOf(run: TransactionRun, charge: Charge, contextOf: ContextOf): Transaction {
  const use = (bucket: unknown): TransactionBucket<unknown, Key> => {
    if (!run.isOpen) throw endedError();
    return new TransactionBucketHandle(run, charge, contextOf(bucket));
  };
  return { use } as Transaction;
}

/** A bucket within a transaction. Like a plain handle, it checks arguments and presents results. */
class TransactionBucketHandle implements TransactionBucket<unknown, Key> {
  readonly inTransaction = true;
  readonly #run: TransactionRun;
  readonly #charge: Charge;
  readonly #bucket: BucketContext;

  constructor(run: TransactionRun, charge: Charge, bucket: BucketContext) {
    [this.#run, this.#charge, this.#bucket] = [run, charge, bucket];
  }

  get(key: Key, ...extra: unknown[]): Promise<AnyObject | undefined> {
    return this.#run.call((workspace) => {
      refuseExtra('get in a transaction', extra);
      return this.#get(workspace, this.#bucket.address(key));
    });
  }

  getMany(keys: Iterable<Key>, ...extra: unknown[]): Promise<(AnyObject | undefined)[]> {
    return this.#run.call((workspace) => {
      refuseExtra('getMany in a transaction', extra);
      checkIterable(keys, 'the keys of getMany', false);
      const addresses = Array.from(keys, (key) => this.#bucket.address(key));
      return Promise.all(addresses.map((address) => this.#get(workspace, address)));
    });
  }

  put(key: Key, value: unknown, options: ContentOptions & Conditions = {}): Promise<PutResult> {
    return this.#run.call(async (workspace) => {
      checkOptions('put in a transaction', options, PUT_CHECKS);
      const write = preparePut(this.#bucket, key, value, options);
      return presentWritten(this.#bucket, write.address, await this.#write(workspace, write));
    });
  }

  update(key: Key, update: unknown, options: TransactionUpdateOptions<unknown> = {}): Promise<AnyObject> {
    return this.#run.call(async (workspace) => {
      checkOptions('update in a transaction', options, UPDATE_CHECKS);
      const write = prepareUpdate(this.#bucket, key, update, options);
      return presentObject(this.#bucket, write.address, await this.#write(workspace, write));
    });
  }

  delete(key: Key, options: Conditions = {}): Promise<void> {
    return this.#run.call(async (workspace) => {
      checkOptions('delete in a transaction', options, CONDITION_CHECKS);
      await this.#write(workspace, prepareDelete(this.#bucket, key, options));
    });
  }

  async #get(workspace: Workspace, address: Address): Promise<AnyObject | undefined> {
    this.#charge(this.#bucket.quota, 'reads');
    return presentRead(this.#bucket, address, await workspace.get(address));
  }

  #write(workspace: Workspace, { address, intent }: PreparedWrite): Promise<StoredObject> {
    this.#charge(this.#bucket.quota, 'writes');
    return workspace.write(address, intent);
  }
}

// The types leave these out. A caller without types is told why, and not that there is no such function.
const BY_KEY =
  'which works only by key, with get, getMany, put, update and delete: run a query before it, and get the keys inside';
for (const name of [
  'putMany',
  'query',
  'count',
  'countByTerm',
  'aggregate',
  'updateWhere',
  'deleteWhere',
  'stream',
  'changes',
]) {
  const refuse = (): never => {
    throw new RingdexError('UNSUPPORTED', `${name} is not available in a transaction, ${BY_KEY}`);
  };
  const isIterable = name === 'stream' || name === 'changes';
  Object.defineProperty(TransactionBucketHandle.prototype, name, { value: isIterable ? refuse : async () => refuse() });
}
