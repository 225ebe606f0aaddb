import type { Bucket } from '../api/bucket-types.js';
import type { DeleteOptions, Indexes } from '../api/object-types.js';
import type { AnyQuery } from '../api/query-types.js';
import type { Operators } from '../api/update-types.js';
import type { Dice } from './dice.js';
import { COLOURS, drawQuery, drawSize } from './queries.js';

export const BUCKETS = ['plain', 'siblings/carts', 'accounts', 'counters'] as const;
export type BucketName = (typeof BUCKETS)[number];

export interface Item {
  /** Unique to the write, so that a read shows which one it saw. */
  readonly id: number;
  readonly colour: string;
  readonly size: number;
}

/** Where a write's context comes from: the client's last get or put of the key. */
type Guard = 'none' | 'context' | 'ifUnchanged' | 'ifAbsent';

interface Put {
  readonly key: string;
  readonly value: Item;
  readonly indexes: Indexes;
  readonly ttlMs?: number;
}

/** One call by a client. `via` picks among the nodes that there are by then. */
export type Operation = { readonly bucket: BucketName; readonly via?: number } & (
  | ({ readonly op: 'put'; readonly guard: Guard } & Put)
  | { readonly op: 'putMany'; readonly items: readonly (Put & { readonly ifAbsent: boolean })[] }
  | { readonly op: 'update'; readonly key: string; readonly update: Operators }
  | { readonly op: 'delete'; readonly key: string; readonly guard: Guard }
  | { readonly op: 'get'; readonly key: string; readonly r?: number }
  | { readonly op: 'query' | 'stream' | 'count'; readonly query: AnyQuery }
  | { readonly op: 'nextPage' }
);

/** What a seed's clients are like. */
export class Workload {
  readonly #dice: Dice;
  readonly #keys: number;
  readonly #weights: Record<Operation['op'] | 'claim' | 'increment', number>;
  /** Half of the seeds use updates, expiry, unique terms and background work. */
  readonly isRich: boolean;

  constructor(dice: Dice) {
    this.#dice = dice;
    this.#keys = dice.pick([6, 20, 40, 60]);
    const [put, query] = [dice.between(20, 50), dice.between(10, 30)];
    this.isRich = dice.chance(0.5);
    const extra = (): number => (this.isRich ? dice.between(3, 15) : 0);
    this.#weights = {
      update: extra(),
      claim: extra(),
      increment: extra(),
      put,
      putMany: 2,
      delete: dice.between(2, 15),
      get: dice.between(5, 20),
      query,
      stream: 3,
      count: 3,
      nextPage: 6,
    };
  }

  key(): string {
    // A quarter of the calls go to two hot keys.
    return `k${this.#dice.below(this.#dice.chance(0.25) ? 2 : this.#keys)}`;
  }

  draw(id: number): Operation {
    const dice = this.#dice;
    const bucket = dice.chance(0.8) ? BUCKETS[0] : BUCKETS[1];
    const common = { bucket, ...(dice.chance(0.15) && { via: dice.below(64) }) };
    const guard = (): Guard =>
      dice.weighted({ none: bucket === 'plain' ? 8 : 2, context: 3, ifUnchanged: 1, ifAbsent: 0.5 });
    const op = dice.weighted(this.#weights);
    switch (op) {
      case 'put':
        return { op, ...common, ...this.#put(id), guard: guard() };
      case 'putMany': {
        const item = (_: unknown, at: number): Put & { ifAbsent: boolean } => ({
          ...this.#put(id + at / 10),
          ifAbsent: dice.chance(0.05),
        });
        return { op, ...common, items: Array.from({ length: dice.between(2, 8) }, item) };
      }
      case 'update':
        return {
          op,
          ...common,
          key: this.key(),
          update: { $set: { id, colour: dice.pick(COLOURS) }, addIndexes: { tag_bin: dice.pick(COLOURS) } },
        };
      case 'claim':
        return this.#claim(id, { ...common, bucket: 'accounts', key: `a${dice.below(4)}` });
      case 'increment': {
        const at = { ...common, bucket: 'counters', key: `c${dice.below(6)}` } as const;
        return dice.chance(0.75) ? { op: 'update', ...at, update: { $inc: { hits: 1 } } } : { op: 'get', ...at };
      }
      case 'delete':
        return { op, ...common, key: this.key(), guard: dice.chance(0.7) ? 'none' : 'context' };
      case 'get':
        return { op, ...common, key: this.key(), ...(dice.chance(0.15) && { r: 2 }) };
      case 'query':
      case 'stream':
      case 'count':
        return { op, ...common, query: this.#query(bucket) };
      case 'nextPage':
        return { op, ...common };
    }
  }

  #put(id: number): Put {
    const dice = this.#dice;
    const value = { id, colour: dice.pick(COLOURS), size: drawSize(dice) };
    const tags = COLOURS.filter(() => dice.chance(0.25));
    return {
      key: this.key(),
      value,
      indexes: { colour_bin: value.colour, size_int: value.size, tag_bin: tags },
      ...(this.isRich && dice.chance(0.15) && { ttlMs: dice.pick([20, 300, 2000]) }),
    };
  }

  #query(bucket: BucketName): AnyQuery {
    const dice = this.#dice;
    const isDeclared = this.isRich && bucket === 'plain' && dice.chance(0.15);
    return isDeclared ? { index: 'hue_bin', eq: dice.pick(COLOURS) } : drawQuery(dice, () => this.key());
  }

  /** A few keys fight over fewer unique terms. */
  #claim(id: number, at: { bucket: 'accounts'; key: string }): Operation {
    const dice = this.#dice;
    const colour = dice.pick(COLOURS.slice(0, 3));
    const op = dice.weighted({ put: 6, delete: 2, query: 2 });
    if (op === 'query') return { op, bucket: at.bucket, query: { index: 'email_bin', eq: colour } };
    if (op === 'delete') return { op, ...at, guard: 'none' };
    return {
      op,
      ...at,
      value: { id, colour, size: 0 },
      indexes: { email_bin: colour },
      guard: 'none',
      ...(dice.chance(0.1) && { ttlMs: 200 }),
    };
  }
}

async function drain(rows: AsyncIterator<unknown>): Promise<void> {
  while (!(await rows.next()).done);
}

/** Makes one call at a time, and remembers the contexts and the continuation that it was given. */
export class Client {
  readonly #contexts = new Map<string, string | undefined>();
  #next: { readonly bucket: BucketName; readonly query: AnyQuery } | undefined;

  async perform(operation: Operation, open: (name: BucketName) => Bucket, via: string | undefined): Promise<void> {
    const bucket = open(operation.bucket);
    switch (operation.op) {
      case 'put': {
        const options = { ...this.#guard(operation), indexes: operation.indexes, ttlMs: operation.ttlMs, via };
        return this.#remember(operation, await bucket.put(operation.key, operation.value, options));
      }
      case 'putMany':
        return bucket.putMany(operation.items, { via }).then(() => {});
      case 'update':
        return this.#remember(operation, await bucket.update(operation.key, operation.update, { upsert: {}, via }));
      case 'delete':
        return bucket.delete(operation.key, { ...this.#guard(operation), via });
      case 'get':
        return this.#remember(operation, await bucket.get(operation.key, { r: operation.r, via }));
      case 'count':
        return bucket.count({ ...operation.query, via }).then(() => {});
      case 'stream':
        return drain(bucket.stream({ ...operation.query, via }));
      case 'query':
      case 'nextPage': {
        const { bucket: name, query } =
          operation.op === 'query' ? operation : (this.#next ?? { ...operation, query: { index: '$key', limit: 3 } });
        const { continuation } = await open(name).query({ ...query, via });
        if (continuation || operation.op === 'nextPage')
          this.#next = continuation ? { bucket: name, query: { ...query, continuation } } : undefined;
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
