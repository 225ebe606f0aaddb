import type { UpdateOptions } from '../api/bucket-types.js';
import type { Conditions, GetOptions, Indexes, WriteOptions } from '../api/object-types.js';
import type { AggregateQuery, AnyQuery, Condition, Restrictions } from '../api/query-types.js';
import { INVALID_CALLS, type InvalidCall } from './client.js';
import type { Rng } from './rng.js';
import type { Traits } from './script.js';
import type { FeedSwitch, FollowOperation, LostPut, TransactionOperation } from './transaction-workload.js';
import * as generators from './generators.js';

export type BucketName = 'plain' | 'siblings/carts' | 'accounts' | 'counters' | 'derived' | 'ledger';

export interface Item {
  /** The id is unique to the write, so that a read shows which write it saw. */
  readonly id: number;
  readonly colour: string;
  readonly size: number;
  readonly tags?: readonly string[];
  readonly note?: string;
  readonly parts?: readonly { readonly size: number }[];
  readonly box?: { readonly depth: number };
}

/** The condition that a write carries. Any context comes from the client's last get or put of the key. */
export type Guard = 'none' | 'context' | 'ifUnchanged' | 'ifAbsent';

interface Put {
  readonly key: string;
  readonly value: Item;
  readonly indexes: Indexes;
  readonly ttlMs?: number;
}

interface Common {
  readonly bucket: BucketName;
  /** Picks the coordinating node among those that exist when the call is made. */
  readonly via?: number;
  /** The call's signal aborts it after this long, unless the cluster has been healed. */
  readonly abortAfterMs?: number;
  /** The call goes through a handle that has a quota. */
  readonly hasQuota?: boolean;
}

type WriteSettings = WriteOptions & Pick<Conditions, 'if'>;

/** One call by a client. */
export type Operation = Common &
  (
    | ({ readonly op: 'put'; readonly guard: Guard; readonly options?: WriteSettings } & Put)
    | { readonly op: 'putMany'; readonly items: readonly (Put & { readonly ifAbsent: boolean })[] }
    | {
        readonly op: 'update';
        readonly id: number;
        readonly key: string;
        readonly update: generators.Change;
        readonly options?: UpdateOptions<object>;
      }
    | { readonly op: 'delete'; readonly key: string; readonly guard: Guard; readonly options?: WriteSettings }
    | { readonly op: 'get'; readonly key: string; readonly options?: GetOptions }
    | { readonly op: 'getMany'; readonly keys: readonly string[] }
    | { readonly op: 'query' | 'stream' | 'count' | 'explain'; readonly query: AnyQuery }
    | { readonly op: 'aggregate'; readonly query: AggregateQuery }
    | { readonly op: 'countByTerm'; readonly query: Condition & Restrictions }
    | { readonly op: 'indexStats'; readonly index: string }
    /** A malformed call, which the store must refuse. */
    | { readonly op: 'blunder'; readonly which: InvalidCall }
    | { readonly op: 'nextPage' | 'listBuckets' }
    | TransactionOperation
    | FollowOperation
    | FeedSwitch
    | LostPut
  );

/** These quorums are valid for any `nVal`. */
const QUORUMS = ['one', 'quorum', 'all'] as const;
/** A crowded run has more keys than a lookup reads one by one, and begins by writing them all. */
const CROWDED_CHANCE = 0.06;
const LOTS_PER_KEY = 24;
/** A note of this length makes a value of over 64 KiB. */
const LARGE_NOTE_LENGTH = 33_000;

/** Draws the operations that a seed's clients make. */
export class Workload {
  readonly #keys: number;
  readonly #weights: Record<
    Exclude<Operation['op'], 'transaction' | 'follow' | 'setFeed' | 'lostPut'> | 'contend' | 'signUp' | 'increment',
    number
  >;
  readonly #isCrowded: boolean;
  readonly #hasPlaces: boolean;
  readonly #accounts: number;
  #hasDrawn = false;
  #signUps = 0;

  constructor(
    private readonly rng: Rng,
    private readonly traits: Traits,
  ) {
    this.#isCrowded = rng.chance(CROWDED_CHANCE);
    this.#keys = rng.pick(this.#isCrowded ? [90, 90, 160] : [2, 6, 6, 20, 20, 40, 60]);
    this.#hasPlaces = rng.chance(0.3);
    this.#accounts = rng.pick([2, 4, 8]);
    const [put, query] = [rng.between(20, 50), rng.between(10, 30)];
    const extra = (): number => (traits.isRich ? rng.between(3, 15) : 0);
    this.#weights = {
      update: extra(),
      contend: extra() * rng.pick(traits.isHasty ? [1, 4, 12] : [1, 1, 4]),
      signUp: traits.isHasty ? 2 * extra() : 0,
      increment: extra(),
      put,
      putMany: 2,
      delete: rng.between(2, 15),
      get: rng.between(5, 20),
      query,
      stream: 3,
      count: 3,
      nextPage: 6,
      getMany: 1,
      aggregate: 2,
      countByTerm: 1.5,
      indexStats: 0.5,
      explain: 0.5,
      listBuckets: 0.5,
      blunder: 0.5,
    };
  }

  key(): string {
    // A quarter of the calls go to two hot keys.
    return `k${this.rng.below(this.rng.chance(0.25) ? 2 : this.#keys)}`;
  }

  draw(id: number): Operation {
    const rng = this.rng;
    const isFirst = !this.#hasDrawn;
    this.#hasDrawn = true;
    if (isFirst && this.#isCrowded) return this.#preload(id);
    const bucket = rng.weighted({ plain: 15, 'siblings/carts': 4, derived: this.traits.isRich ? 2 : 0 });
    const common = {
      bucket,
      ...(rng.chance(0.15) && { via: rng.below(64) }),
      ...this.#abortDelay(),
      ...(rng.chance(0.04) && { hasQuota: true }),
    };
    const guard = (): Guard =>
      rng.weighted({ none: bucket === 'plain' ? 8 : 2, context: 3, ifUnchanged: 1, ifAbsent: 0.5 });
    const op = rng.weighted(this.#weights);
    switch (op) {
      case 'put':
        return { op, ...common, ...this.#put(id), guard: guard(), options: this.#writeSettings() };
      case 'putMany': {
        const item = (_: unknown, at: number): Put & { ifAbsent: boolean } => ({
          ...this.#put(id + at / 10),
          ifAbsent: rng.chance(0.05),
        });
        return { op, ...common, items: Array.from({ length: rng.between(2, 8) }, item) };
      }
      case 'update':
        return {
          op,
          ...common,
          key: this.key(),
          id,
          update: generators.drawChange(rng, id),
          options: {
            ...this.#writeSettings(),
            ...(rng.chance(0.8) && { upsert: {} }),
            ...(rng.chance(0.15) && { ttlMs: rng.pick([null, 50, 1000]) }),
          },
        };
      case 'contend':
        return this.#contend(id, { ...common, bucket: 'accounts', key: `a${rng.below(this.#accounts)}` });
      case 'signUp': {
        // Each address is tried twice, under new keys. No later write covers up a duplicate.
        const [key, email] = [`u${this.#signUps}`, `address${this.#signUps++ >> 1}`];
        const value = { id, colour: email, size: 0 };
        return { op: 'put', ...common, bucket: 'accounts', key, value, indexes: { email_bin: email }, guard: 'none' };
      }
      case 'blunder':
        return { op, bucket, which: rng.pick(Object.keys(INVALID_CALLS) as InvalidCall[]) };
      case 'increment': {
        const at = { ...common, bucket: 'counters', key: `c${rng.below(6)}` } as const;
        const update = { $inc: { hits: 1 } };
        return rng.chance(0.75) ? { op: 'update', ...at, id, update, options: { upsert: {} } } : { op: 'get', ...at };
      }
      case 'delete': {
        const key = this.key();
        return { op, ...common, key, guard: rng.chance(0.7) ? 'none' : 'context', options: this.#writeSettings() };
      }
      case 'get': {
        const key = this.key();
        const quorum = rng.chance(0.2) && { options: { [rng.pick(['r', 'r', 'pr'])]: rng.pick(QUORUMS) } };
        return { op, ...common, key, ...quorum };
      }
      case 'getMany':
        return { op, ...common, keys: Array.from({ length: rng.between(1, 5) }, () => this.key()) };
      case 'query':
        return { op, ...common, query: { ...this.#query(bucket), ...(rng.chance(0.08) && { allowPartial: true }) } };
      case 'stream':
      case 'count':
      case 'explain':
        return { op, ...common, query: this.#query(bucket) };
      case 'aggregate':
        return { op, ...common, query: generators.drawAggregate(rng) };
      case 'countByTerm':
        return { op, ...common, query: generators.drawTermQuery(rng) };
      case 'indexStats':
        return { op, ...common, index: rng.pick(['tag_bin', 'size_int', '$key']) };
      case 'nextPage':
      case 'listBuckets':
        return { op, ...common };
    }
  }

  /** Every key gets one shared term of a lookup index, and many terms of a resident one. */
  #preload(id: number): Operation {
    const items = Array.from({ length: this.#keys }, (_, at) => {
      const { value, indexes } = this.#put(id + at / 1000);
      const lots = Array.from({ length: LOTS_PER_KEY }, (__, lot) => lot * this.#keys + at);
      return { key: `k${at}`, value, indexes: { ...indexes, shelf_bin: 'top', lot_int: lots }, ifAbsent: false };
    });
    return { op: 'putMany', bucket: 'plain', items };
  }

  /** A hasty client often gives up while its write is on the way to the replicas. */
  #abortDelay(): Pick<Common, 'abortAfterMs'> {
    const rng = this.rng;
    const { isCalm, isHasty } = this.traits;
    if (isCalm || !rng.chance(isHasty ? 0.4 : 0.04)) return {};
    return { abortAfterMs: isHasty ? rng.between(2, 30) : rng.pick([0, 1, 3, 20]) };
  }

  #writeSettings(): WriteSettings {
    const rng = this.rng;
    return {
      ...(rng.chance(0.08) && { [rng.pick(['w', 'dw', 'pw'])]: rng.pick(QUORUMS.slice(1)) }),
      ...(this.traits.hasLoneWrites && rng.chance(0.3) && { w: 'one' }),
      ...(this.traits.isRich && rng.chance(0.12) && { if: generators.drawFilter(rng) }),
    };
  }

  #put(id: number): Put {
    const rng = this.rng;
    const tags = generators.COLOURS.filter(() => rng.chance(0.25));
    const value = {
      id,
      colour: rng.pick(generators.COLOURS),
      size: generators.drawSize(rng),
      ...(rng.chance(0.5) && { tags }),
      // A byte order mark is the character that decoders most like to drop.
      ...(rng.chance(0.1) && {
        note: '\ufeff'.padEnd(rng.chance(0.01) ? LARGE_NOTE_LENGTH : rng.pick([1, 40, 300]), 'é'),
      }),
      ...(rng.chance(0.2) && {
        parts: [{ size: generators.drawSize(rng) }, { size: generators.drawSize(rng) }],
        box: { depth: generators.drawSize(rng) },
      }),
    };
    return {
      key: this.key(),
      value,
      indexes: {
        colour_bin: value.colour,
        size_int: value.size,
        tag_bin: tags,
        ...(rng.chance(0.1) && {
          wide_int: Array.from({ length: rng.pick([1, 20]) }, () => generators.drawWideInteger(rng)),
        }),
        ...(this.#hasPlaces && rng.chance(0.7) && { at_geo: generators.drawPoint(rng) }),
        ...(this.#hasPlaces && rng.chance(0.15) && { area_geo: generators.drawRegion(rng) }),
      },
      ...(this.traits.isRich && rng.chance(0.15) && { ttlMs: rng.pick([20, 300, 2000]) }),
    };
  }

  #query(bucket: BucketName): AnyQuery {
    const rng = this.rng;
    if (this.#isCrowded && bucket === 'plain' && rng.chance(0.2)) {
      const lot = rng.below(this.#keys * LOTS_PER_KEY);
      return rng.chance(0.5) ? { index: 'shelf_bin', eq: 'top' } : { index: 'lot_int', gte: lot, lt: lot + 40 };
    }
    if (rng.chance(0.3)) return generators.drawValueQuery(rng, this.#hasPlaces);
    const isDeclared = this.traits.isRich && bucket === 'plain' && rng.chance(0.15);
    return isDeclared
      ? { index: 'hue_bin', eq: rng.pick(generators.COLOURS) }
      : generators.drawQuery(rng, () => this.key(), this.#hasPlaces);
  }

  /** Draws an operation in which a few keys contend for fewer unique terms. */
  #contend(id: number, at: { bucket: 'accounts'; key: string }): Operation {
    const rng = this.rng;
    const colour = rng.pick(generators.COLOURS.slice(0, 3));
    const op = rng.weighted({ put: 6, delete: 2, query: 2, get: 1 });
    if (op === 'get') return { op, ...at };
    if (op === 'query') return { op, bucket: at.bucket, query: { index: 'email_bin', eq: colour } };
    if (op === 'delete') return { op, ...at, guard: 'none' };
    const expiry = rng.chance(0.1) && { ttlMs: 200 };
    return { op, ...at, value: { id, colour, size: 0 }, indexes: { email_bin: colour }, guard: 'none', ...expiry };
  }
}
