import type { Bucket } from '../api/bucket-types.js';
import type { Cluster } from '../api/cluster-types.js';
import type { Sort } from '../api/document-types.js';
import type { Indexes } from '../api/object-types.js';
import type { Quota } from '../rpc/types.js';
import { RingdexError } from '../util/errors.js';
import { getOrAdd } from './checker/search.js';
import { Client } from './client.js';
import { problemWith, rethrowIfBug } from './errors.js';
import { HEALING_MS } from './final-checks.js';
import { Follower } from './follower.js';
import { FIELD_INDEXES } from './generators.js';
import type { Harness } from './harness.js';
import { Nemesis } from './nemesis.js';
import { isAfterHealing, type Step, type Traits } from './script.js';
import { LONG_RETENTION_MS } from './transaction-workload.js';
import type { BucketName, Item } from './workload.js';

export type PlayedStep = Exclude<Step, { by: 'drill' }>;
type ClientStep = Exclude<PlayedStep, { by: 'nemesis' }>;

/** The `indexes` function of every handle on the bucket `derived`. */
function derive(value: unknown): Indexes {
  const { colour, size } = value as Partial<Item>;
  return { colour_bin: colour ?? [], size_int: size ?? [] };
}

/** Plays a script's steps on a harness, through the clients and the nemesis. */
export class Player {
  readonly #nemesis: Nemesis;
  readonly #clients = new Map<number, Client>();
  readonly #quotas = new WeakMap<Cluster, Quota>();

  constructor(
    private readonly harness: Harness,
    traits: Traits,
  ) {
    this.#nemesis = new Nemesis(harness, !traits.hasLoneWrites);
  }

  async setUp(hasLedger: boolean): Promise<void> {
    const { cluster } = this.harness;
    await cluster.createBucketType('siblings', { allowMult: true });
    cluster.bucket('plain');
    cluster.bucket('derived');
    if (hasLedger) await cluster.bucket('ledger').setProps({ keepChangesMs: LONG_RETENTION_MS });
    cluster.bucket('carts', { type: 'siblings' });
    await cluster.bucket('accounts').createIndex('email_bin', { unique: true });
    await cluster.bucket('counters').createIndex('hits_int', { path: 'hits' });
    await cluster.bucket('plain').createIndex('size_int', { resident: true });
    await cluster.bucket('plain').createIndex('lot_int', { resident: true });
    await cluster.bucket('plain').createIndex('shelf_bin', { lookup: true });
    for (const name of ['paint', 'labels'] as const) {
      const [keys, options] = FIELD_INDEXES[name];
      await this.harness
        .bucket(name === 'paint' ? 'plain' : 'siblings/carts')
        .createIndex(keys as Sort, { ...options, name });
    }
  }

  /** Each client makes its calls in turn, none before its time. */
  async play(steps: readonly PlayedStep[]): Promise<void> {
    const { clock } = this.harness;
    const originMs = clock.elapsed() - (steps[0] && isAfterHealing(steps[0]) ? steps[0].atMs : 0);
    const turns = new Map<Step['by'], Promise<void>>();
    const all = steps.map((step) => {
      const before = step.by === 'nemesis' ? undefined : turns.get(step.by);
      const perform = (): Promise<unknown> =>
        step.by === 'nemesis' ? this.#nemesis.perform(step.action) : this.#call(step);
      const done = Promise.resolve(before)
        .then(() => clock.sleep(originMs + step.atMs - clock.elapsed()))
        .then(() => this.harness.inProcess(perform))
        .catch(rethrowIfBug);
      turns.set(step.by, done);
      return done;
    });
    await Promise.all(all);
    await this.harness.inProcess(() => Promise.resolve());
  }

  /** Has every follower read to the end of its feed. The cluster must be healed. */
  async finishFollowing(): Promise<void> {
    if (this.harness.inventory.buckets.has('ledger')) {
      await new Follower(this.harness, 'ledger').expectNews();
      // A slow message can make the put behind that news miss a primary, and the final reads compare the copies.
      await this.harness.cluster.settle({ timeoutMs: HEALING_MS });
    }
    for (const { follower } of this.#clients.values()) await follower?.catchUp();
  }

  #call({ by, action, afterHealing }: ClientStep): Promise<unknown> {
    const harness = this.harness;
    const client = getOrAdd(this.#clients, by, () => new Client());
    const via = action.via === undefined ? undefined : this.#nemesis.pick(action.via);
    const signal =
      afterHealing || action.abortAfterMs === undefined ? undefined : this.#abortAfter(action.abortAfterMs);
    const { faults } = harness.inventory;
    const open = (name: BucketName): Bucket => this.#open(name, action.hasQuota);
    return client.perform(harness, action, { open, request: { via, signal } }).catch((error: unknown) => {
      const isDamaged = faults.some(({ name }) => name === 'corrupt');
      const problem = error instanceof RingdexError && problemWith(error, action.op, isDamaged);
      if (problem)
        harness.report('broken-promise', `a ${action.op} failed with ${error.code}, ${problem}: ${error.message}`);
      throw error;
    });
  }

  #abortAfter(ms: number): AbortSignal {
    const controller = new AbortController();
    const { clock } = this.harness;
    void clock.sleep(ms).then(() => controller.abort());
    return controller.signal;
  }

  #open(name: BucketName, hasQuota = false): Bucket {
    const { cluster } = this.harness;
    if (!hasQuota && name !== 'derived') return this.harness.bucket(name);
    if (!this.#quotas.has(cluster))
      this.#quotas.set(cluster, cluster.quota({ readsPerSecond: 200, writesPerSecond: 5, maxWaitMs: 400 }));
    return this.harness.bucket(name, {
      quota: hasQuota ? this.#quotas.get(cluster) : undefined,
      indexes: name === 'derived' ? derive : undefined,
    });
  }
}
