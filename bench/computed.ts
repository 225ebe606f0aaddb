// The standard workload in a form that takes no memory: every item and answer is worked out from a rank.
import { createHash } from 'node:crypto';
import type { Item, Row } from './subject.js';
import type { Probe, Shape } from './workload.js';

/** A prime above any number of objects, so that its multiples visit every rank once, in a scattered order. */
const STRIDE = 2_654_435_761n;

export interface WarmedShape extends Shape {
  /** As many queries again, for other terms or ranges. */
  readonly warmUp: readonly Probe[];
  /** Queries without end, which visit every term or range in turn. */
  endless(): Iterable<Probe>;
}

export class ComputedWorkload {
  readonly #objects: number;
  readonly #groups: number;
  readonly #seed: number;

  constructor(objects: number, seed: number) {
    this.#objects = objects;
    this.#groups = Math.ceil(objects / 100);
    this.#seed = seed;
  }

  /** The items from `first` to before `end`, in the order of loading. */
  items(first: number, end: number): Item[] {
    return times(Math.min(end, this.#objects) - first, (at) => this.#item(scatter(first + at, this.#objects)));
  }

  row(rank: number): Row {
    return { term: rank, key: this.#item(rank).key };
  }

  get shapes(): WarmedShape[] {
    const half = Math.floor(this.#objects / 2);
    const rangeRows = Math.min(10_000, half);
    const shape = (name: string, count: number, bound: number, probe: (drawn: number) => Probe): WarmedShape => ({
      name,
      probes: times(Math.min(count, bound >> 1), (at) => probe(scatter(2 * at, bound))),
      warmUp: times(Math.min(count, bound >> 1), (at) => probe(scatter(2 * at + 1, bound))),
      *endless(): Generator<Probe> {
        for (let at = 2 * count; ; at++) yield probe(scatter(at, bound));
      },
    });
    const rows = (from: number, count: number): Row[] => times(count, (at) => this.row(from + at));
    return [
      shape('one row', 2200, this.#objects, (rank) => {
        const { unique, key } = this.#item(rank);
        return { ask: (subject) => subject.byUnique(unique), expected: () => [{ term: unique, key }] };
      }),
      shape('100-row term', 550, this.#groups, (group) => ({
        ask: (subject) => subject.byGroup(`group-${group}`),
        expected: () =>
          times(Math.ceil((this.#objects - group) / this.#groups), (at) => this.#item(group + at * this.#groups).key)
            .sort()
            .map((key) => ({ term: `group-${group}`, key })),
      })),
      shape('page of 100', 1100, half, (from) => ({
        ask: (subject) => subject.page(from, 100),
        expected: () => rows(from, 100),
      })),
      shape(`${rangeRows.toLocaleString('en')}-row range`, 33, half, (from) => ({
        ask: (subject) => subject.range(from, from + rangeRows),
        expected: () => rows(from, rangeRows),
      })),
    ];
  }

  #item(rank: number): Item {
    const text = createHash('shake256', { outputLength: 168 }).update(`${this.#seed} ${rank}`).digest('base64url');
    return {
      key: text.slice(0, 16),
      unique: text.slice(16, 32),
      value: { text: text.slice(32, 221) },
      group: `group-${rank % this.#groups}`,
      rank,
    };
  }
}

function scatter(at: number, bound: number): number {
  return Number((BigInt(at) * STRIDE) % BigInt(bound));
}

function times<T>(length: number, make: (at: number) => T): T[] {
  return Array.from({ length }, (_, at) => make(at));
}
