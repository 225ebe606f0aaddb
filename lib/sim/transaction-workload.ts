// Draws the transactions and the followers of feeds that some seeds have in place of other calls.
import type { Indexes } from '../api/object-types.js';
import { COLOURS } from './generators.js';
import type { Rng } from './rng.js';
import type { Traits } from './script.js';
import type { BucketName, Item, Operation } from './workload.js';

/** One thing that a transaction's function does. */
export type TransactionPart =
  | { readonly op: 'get' | 'delete' | 'increment'; readonly bucket: BucketName; readonly key: string }
  | { readonly op: 'getMany'; readonly bucket: BucketName; readonly keys: readonly string[] }
  | ({ readonly op: 'put'; readonly bucket: BucketName; readonly key: string } & Content)
  /** Two accounts exchange their unique terms. */
  | { readonly op: 'swap'; readonly keys: readonly [string, string] }
  | { readonly op: 'sleep'; readonly ms: number }
  | { readonly op: 'throw' };

interface Content {
  readonly value: Item;
  readonly indexes: Indexes;
  readonly ttlMs?: number;
}

export interface TransactionOperation {
  readonly op: 'transaction';
  readonly id: number;
  readonly parts: readonly TransactionPart[];
  readonly stumble?: Stumble;
}

/** A commit is held up for this long when it is half done, and the process may then end. */
export interface Stumble {
  readonly afterMs: number;
  readonly how: 'kill' | 'power cut' | undefined;
}

export interface LostPut {
  readonly op: 'lostPut';
  readonly key: string;
  readonly value: Item;
}

export interface FollowOperation {
  readonly op: 'follow';
  readonly values: boolean;
  /** The call is live, and is left after this long. */
  readonly liveMs?: number;
  /** A call that is not live is left after this long, since a feed that is being filled waits out any outage. */
  readonly patienceMs?: number;
  readonly limit?: number;
  /** The follower forgets its cursor first. */
  readonly startsAgain?: boolean;
}

export interface FeedSwitch {
  readonly op: 'setFeed';
  readonly keepChangesMs: number | null;
}

/** The feed of the ledger is always on, and keeps its changes for this long, so none of its cursors may be refused. */
export const LONG_RETENTION_MS = 1000 * 86_400_000;
/** These keys of the ledger are only ever written together, and with one value. */
export const TWINS = ['twin0', 'twin1', 'twin2'];
/** Followers and the switching of feeds have clients of their own, numbered from here, since their calls are long. */
const FIRST_CLIENT = 10;
const SHARE_OF_SEEDS = 0.4;
const STUMBLE_CHANCE = 0.2;

/** Has a random stream of its own, so that the seed's other calls and its faults do not depend on it. */
export class TransactionWorkload {
  readonly #share: number;
  readonly #keys: number;
  readonly #switched: BucketName;

  constructor(
    private readonly rng: Rng,
    private readonly traits: Traits,
  ) {
    this.#share = rng.chance(SHARE_OF_SEEDS) ? rng.pick([0.2, 0.35]) : 0;
    this.#keys = rng.pick([2, 4, 8, 16]);
    this.#switched = rng.weighted({ plain: 3, 'siblings/carts': 1, accounts: 1, counters: 1 });
  }

  get isActive(): boolean {
    return this.#share > 0;
  }

  /** Returns a call to make in place of `usual`, and its client if that differs. Most calls are not replaced. */
  replace(usual: Operation, id: number, afterHealing: boolean): { action: Operation; by?: number } | undefined {
    const rng = this.rng;
    if (usual.op === 'putMany' || !rng.chance(this.#share)) return undefined;
    const common = { bucket: 'ledger', via: usual.via, abortAfterMs: usual.abortAfterMs } as const;
    const mayFail = !afterHealing && !this.traits.isCalm;
    const op = rng.weighted({
      transaction: 9,
      put: 3,
      delete: 1,
      get: 3,
      query: 1,
      follow: 4,
      setFeed: afterHealing ? 0 : 0.5,
      lostPut: mayFail ? 0.4 : 0,
    });
    switch (op) {
      case 'transaction': {
        const parts = this.#parts(id, mayFail);
        const stumbles = mayFail && parts.filter((part) => part.op === 'put').length > 1 && rng.chance(STUMBLE_CHANCE);
        if (!stumbles) return { action: { op, ...common, id, parts } };
        const how = rng.pick([undefined, undefined, undefined, 'kill', 'power cut'] as const);
        return { action: { op, ...common, id, parts, stumble: { afterMs: rng.pick([8, 20, 20, 150]), how } } };
      }
      case 'lostPut':
        return { action: { op, ...common, key: this.#key(), value: this.#content(id).value } };
      case 'put':
        return { action: { op, ...common, key: this.#key(), ...this.#content(id), guard: 'none' } };
      case 'delete':
        return { action: { op, ...common, key: this.#key(), guard: 'none' } };
      case 'get':
        return { action: { op, ...common, key: rng.chance(0.3) ? rng.pick(TWINS) : this.#key() } };
      case 'query':
        return { action: { op, ...common, query: { index: rng.pick(['$key', 'colour_bin']), values: true } } };
      case 'follow': {
        const follower = rng.below(3);
        const action: Operation = {
          op,
          ...common,
          bucket: follower === 2 ? this.#switched : 'ledger',
          values: rng.chance(0.7),
          ...(follower === 2 && mayFail && { patienceMs: 3000 }),
          ...(rng.chance(0.4) && { liveMs: rng.pick([20, 100, 400]) }),
          ...(rng.chance(0.15) && { limit: rng.between(1, 4) }),
          ...(rng.chance(0.05) && { startsAgain: true }),
        };
        return { action, by: FIRST_CLIENT + follower };
      }
      case 'setFeed': {
        const keepChangesMs = rng.pick([null, 300, 3000, LONG_RETENTION_MS, LONG_RETENTION_MS]);
        return { action: { op, bucket: this.#switched, keepChangesMs }, by: FIRST_CLIENT + 3 };
      }
    }
  }

  #key(): string {
    return `t${this.rng.below(this.#keys)}`;
  }

  #content(id: number): Content {
    const colour = this.rng.pick(COLOURS);
    const expiry = this.rng.chance(0.1) && { ttlMs: this.rng.pick([20, 300, 2000]) };
    return { value: { id, colour, size: 0 }, indexes: { colour_bin: colour }, ...expiry };
  }

  /** Where no call may fail, a function sleeps only briefly, since its own time counts against the timeout. */
  #parts(id: number, mayFail: boolean): TransactionPart[] {
    const rng = this.rng;
    const bucket = 'ledger';
    const put = (key: string, at = 0): TransactionPart => ({ op: 'put', bucket, key, ...this.#content(id + at / 10) });
    const sleep = (): TransactionPart => ({ op: 'sleep', ms: mayFail ? rng.pick([5, 20, 20, 60, 700]) : 1 });
    const shapes = { mixed: 6, skew: 4, twins: 2, audit: 2, swap: 1.5 };
    switch (rng.weighted(shapes)) {
      case 'skew':
        return [{ op: 'getMany', bucket, keys: [this.#key(), this.#key(), this.#key()] }, sleep(), put(this.#key())];
      case 'twins': {
        const content = { value: { id, colour: 'twin', size: 0 }, indexes: {} };
        return TWINS.map((key) => ({ op: 'put', bucket, key, ...content }));
      }
      case 'audit':
        return TWINS.flatMap((key, at) => [...(at === 1 ? [sleep()] : []), { op: 'get', bucket, key } as const]);
      case 'swap':
        return [{ op: 'swap', keys: [`a${rng.below(2)}`, `a${rng.between(2, 3)}`] }];
      case 'mixed':
        return Array.from({ length: rng.between(2, 6) }, (_, at): TransactionPart => {
          const op = rng.weighted({ get: 5, put: 5, putPlain: 1.5, delete: 2, increment: 1.5, sleep: 1, throw: 0.3 });
          if (op === 'put') return put(this.#key(), at);
          if (op === 'putPlain')
            return { op: 'put', bucket: 'plain', key: `k${rng.below(4)}`, ...this.#content(id + at / 10) };
          if (op === 'increment') return { op, bucket: 'counters', key: `c${rng.below(6)}` };
          if (op === 'sleep') return sleep();
          return op === 'throw' ? { op } : { op, bucket, key: this.#key() };
        });
    }
  }
}
