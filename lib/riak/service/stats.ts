import type { Cluster } from '../../ringdex.js';

export type Counter =
  'node_gets' | 'node_puts' | 'index_fsm_create' | 'vnode_index_reads' | 'index_rows' | 'pbc_connects';

const WINDOW_SECONDS = 60;

/** A count since the start, and over the last minute. */
class Tally {
  total = 0;
  readonly #bySecond = new Map<number, number>();

  add(count: number): void {
    const second = Math.floor(performance.now() / 1000);
    const soFar = this.#bySecond.get(second);
    if (soFar === undefined) this.#forget();
    this.#bySecond.set(second, (soFar ?? 0) + count);
    this.total += count;
  }

  get recent(): number {
    this.#forget();
    return [...this.#bySecond.values()].reduce((sum, count) => sum + count, 0);
  }

  #forget(): void {
    const oldest = performance.now() / 1000 - WINDOW_SECONDS;
    for (const second of this.#bySecond.keys()) if (second < oldest) this.#bySecond.delete(second);
  }
}

/** What has come through the server, under Riak's names: `x` is for the last minute, and `x_total` since the start. */
export class Counters {
  readonly #tallies: Readonly<Record<Counter, Tally>> = {
    node_gets: new Tally(),
    node_puts: new Tally(),
    index_fsm_create: new Tally(),
    vnode_index_reads: new Tally(),
    index_rows: new Tally(),
    pbc_connects: new Tally(),
  };

  add(name: Counter, count = 1): void {
    this.#tallies[name].add(count);
  }

  snapshot(): Record<string, number> {
    return Object.fromEntries(
      Object.entries(this.#tallies).flatMap(([name, { recent, total }]) => [
        [name, recent],
        [`${name}_total`, total],
      ]),
    );
  }
}

export function ringStats(cluster: Cluster): Record<string, unknown> {
  const { nodes } = cluster.status();
  const { owners, size } = cluster.ring;
  const shares = nodes.map(({ name }) => `{'${name}',${owners.filter((owner) => owner === name).length}}`);
  return {
    connected_nodes: nodes
      .filter(({ state }) => state !== 'stopped' && state !== 'unreachable')
      .map(({ name }) => name),
    ring_members: nodes.map(({ name }) => name),
    ring_num_partitions: size,
    ring_creation_size: size,
    ring_ownership: `[${shares.join(',')}]`,
    storage_backend: 'ringdex',
  };
}
