import type { Bucket, Quota } from '../api/bucket-types.js';
import type { Cluster } from '../api/cluster-types.js';
import type { Indexes } from '../api/object-types.js';
import { RingdexError } from '../errors.js';
import { Client } from './client.js';
import type { Lab } from './lab.js';
import { Nemesis } from './nemesis.js';
import type { Step } from './script.js';
import type { BucketName, Item } from './workload.js';

type ClientStep = Exclude<Step, { by: 'nemesis' }>;

/** A failed call is in the history, and a refused change is no change. Anything else is a bug. */
export function tolerate(error: unknown): void {
  if (!(error instanceof RingdexError)) throw error;
}

/** The `indexes` function of every handle on the bucket `derived`. */
function derive(value: unknown): Indexes {
  const { colour, size } = value as Partial<Item>;
  return { colour_bin: colour ?? [], size_int: size ?? [] };
}

/** Plays a script's steps on a lab. */
export class Player {
  readonly #lab: Lab;
  readonly #nemesis: Nemesis;
  readonly #clients = new Map<number, Client>();
  readonly #quotas = new WeakMap<Cluster, Quota>();

  constructor(lab: Lab) {
    this.#lab = lab;
    this.#nemesis = new Nemesis(lab);
  }

  async setUp(): Promise<void> {
    const { cluster } = this.#lab;
    await cluster.createBucketType('siblings', { allowMult: true });
    cluster.bucket('plain');
    cluster.bucket('derived');
    cluster.bucket('carts', { type: 'siblings' });
    await cluster.bucket('accounts').createIndex('email_bin', { unique: true });
    await cluster.bucket('counters').createIndex('hits_int', { path: 'hits' });
    await cluster.bucket('plain').createIndex('size_int', { resident: true });
    await cluster.bucket('plain').createIndex('lot_int', { resident: true });
    await cluster.bucket('plain').createIndex('shelf_bin', { lookup: true });
  }

  /** Each client makes its calls in turn, none before its time. */
  async play(steps: readonly Step[]): Promise<void> {
    const { clock } = this.#lab.world;
    const originMs = clock.elapsed() - (steps[0]?.by !== 'nemesis' && steps[0]?.afterHealing ? steps[0].atMs : 0);
    const turns = new Map<Step['by'], Promise<void>>();
    const all = steps.map((step) => {
      const before = step.by === 'nemesis' ? undefined : turns.get(step.by);
      const done = Promise.resolve(before)
        .then(() => clock.sleep(originMs + step.atMs - clock.elapsed()))
        .then(() =>
          this.#lab.inProcess(() => (step.by === 'nemesis' ? this.#nemesis.perform(step.action) : this.#call(step))),
        )
        .catch(tolerate);
      turns.set(step.by, done);
      return done;
    });
    await Promise.all(all);
    await this.#lab.inProcess(() => Promise.resolve());
  }

  #call({ by, action, afterHealing }: ClientStep): Promise<unknown> {
    if (!this.#clients.has(by)) this.#clients.set(by, new Client());
    const via = action.via === undefined ? undefined : this.#nemesis.pick(action.via);
    const signal =
      afterHealing || action.abortAfterMs === undefined ? undefined : this.#abortAfter(action.abortAfterMs);
    return this.#clients.get(by)!.perform(action, {
      open: (name) => this.#open(name, action.hasQuota),
      listBuckets: (options) => this.#lab.cluster.listBuckets(options),
      request: { via, signal },
    });
  }

  #abortAfter(ms: number): AbortSignal {
    const controller = new AbortController();
    void this.#lab.world.clock.sleep(ms).then(() => controller.abort());
    return controller.signal;
  }

  #open(name: BucketName, hasQuota = false): Bucket {
    const { cluster } = this.#lab;
    if (!hasQuota && name !== 'derived') return this.#lab.bucket(name);
    if (!this.#quotas.has(cluster))
      this.#quotas.set(cluster, cluster.quota({ readsPerSecond: 200, writesPerSecond: 5 }));
    return this.#lab.bucket(name, {
      quota: hasQuota ? this.#quotas.get(cluster) : undefined,
      indexes: name === 'derived' ? derive : undefined,
    });
  }
}
