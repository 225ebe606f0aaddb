import type { Cluster } from '../../ringdex.js';

const NAMES = [
  'node_gets',
  'node_puts',
  'index_fsm_create',
  'vnode_index_reads',
  'index_rows',
  'pbc_connects',
] as const;
const WINDOW_SECONDS = 60;

/** A count since the start, and over the last minute. */
class RollingCount {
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
export class RequestStats {
  readonly #counts = new Map(NAMES.map((name) => [name, new RollingCount()]));

  add(name: (typeof NAMES)[number], count = 1): void {
    this.#counts.get(name)!.add(count);
  }

  snapshot(): Record<string, number> {
    return Object.fromEntries(
      [...this.#counts].flatMap(([name, { recent, total }]) => [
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
