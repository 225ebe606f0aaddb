import { RingdexError } from '../errors.js';
import type { Lab } from './lab.js';
import { Nemesis } from './nemesis.js';
import type { Step } from './script.js';
import { Client } from './workload.js';

type ClientStep = Exclude<Step, { by: 'nemesis' }>;

/** A failed call is in the history, and a refused change is no change. Anything else is a bug. */
export function tolerate(error: unknown): void {
  if (!(error instanceof RingdexError)) throw error;
}

/** Plays a script's steps on a lab. */
export class Player {
  readonly #lab: Lab;
  readonly #nemesis: Nemesis;
  readonly #clients = new Map<number, Client>();

  constructor(lab: Lab) {
    this.#lab = lab;
    this.#nemesis = new Nemesis(lab);
  }

  async setUp(): Promise<void> {
    const { cluster } = this.#lab;
    await cluster.createBucketType('siblings', { allowMult: true });
    cluster.bucket('plain');
    cluster.bucket('carts', { type: 'siblings' });
    await cluster.bucket('accounts').createIndex('email_bin', { unique: true });
    await cluster.bucket('counters').createIndex('hits_int', { path: 'hits' });
    await cluster.bucket('plain').createIndex('size_int', { resident: true });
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

  #call({ by, action }: ClientStep): Promise<void> {
    if (!this.#clients.has(by)) this.#clients.set(by, new Client());
    const via = action.via === undefined ? undefined : this.#nemesis.pick(action.via);
    return this.#clients.get(by)!.perform(action, (name) => this.#lab.bucket(name), via);
  }
}
