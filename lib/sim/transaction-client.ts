// Carries out the transactions of a seeded run.
import type { RequestOptions } from '../api/object-types.js';
import type { Transaction } from '../api/transaction-types.js';
import { trip } from './aimed-faults.js';
import { signatureOf } from './checker/terms.js';
import { rethrowIfBug } from './errors.js';
import type { Harness } from './harness.js';
import type { TransactionOperation, TransactionPart } from './transaction-workload.js';
import type { Item } from './workload.js';

/** What a function throws when its script says to. */
const GIVING_UP = new Error('the function gave up');

export async function transact(
  harness: Harness,
  { id, parts, stumble }: TransactionOperation,
  request: RequestOptions,
): Promise<void> {
  let tripping: Promise<void> | undefined;
  let hasEnded = false;
  const work = async (tx: Transaction): Promise<void> => {
    const run = new ScriptedRun(harness, tx, id);
    for (const part of parts) await run.perform(part);
    if (stumble && !hasEnded) tripping ??= trip(harness, parts, stumble).catch(rethrowIfBug);
  };
  try {
    await harness.cluster.transaction(work, request);
    harness.expect(!parts.some(({ op }) => op === 'throw'), 'a transaction succeeded although its function threw');
  } catch (error) {
    if (error !== GIVING_UP) throw error;
  } finally {
    hasEnded = true;
    await tripping;
  }
}

class ScriptedRun {
  /** The value that this run last put under each key, or undefined after a delete. The history omits reads of these. */
  readonly #written = new Map<string, { readonly value: unknown; readonly mayExpire: boolean }>();

  constructor(
    private readonly harness: Harness,
    private readonly tx: Transaction,
    private readonly id: number,
  ) {}

  async perform(part: TransactionPart): Promise<unknown> {
    const { harness, tx } = this;
    if (part.op === 'throw') throw GIVING_UP;
    // The process's own timers end with it, so a function does not outlive a kill.
    if (part.op === 'sleep') return new Promise<void>((resolve) => harness.modules.clock.after(part.ms, resolve, true));
    if (part.op === 'swap') return this.#swap(part.keys);
    const bucket = tx.use(harness.bucket(part.bucket));
    if (part.op === 'getMany') return bucket.getMany(part.keys);
    const place = `${part.bucket} ${part.key}`;
    switch (part.op) {
      case 'put':
        this.#written.set(place, { value: part.value, mayExpire: part.ttlMs !== undefined });
        return bucket.put(part.key, part.value, { indexes: part.indexes, ttlMs: part.ttlMs });
      case 'delete':
        this.#written.set(place, { value: undefined, mayExpire: false });
        return bucket.delete(part.key);
      case 'increment':
        return bucket.update(part.key, { $inc: { hits: 1 } }, { upsert: {} });
      case 'get': {
        const [own, found] = [this.#written.get(place), await bucket.get(part.key)];
        const isRight = !own || (own.mayExpire && !found) || signatureOf(found?.value) === signatureOf(own.value);
        return harness.expect(isRight, `a transaction did not read its own write of ${place}`);
      }
    }
  }

  /** A missing account is given an address that nobody else has. */
  async #swap(keys: readonly [string, string]): Promise<void> {
    const accounts = this.tx.use(this.harness.bucket('accounts'));
    const found = await accounts.getMany(keys);
    for (const [at, key] of keys.entries()) {
      const id = this.id + at / 10;
      const colour = (found[1 - at]?.value as Item | undefined)?.colour ?? `fresh${id}`;
      await accounts.put(key, { id, colour, size: 0 }, { indexes: { email_bin: colour } });
    }
  }
}
