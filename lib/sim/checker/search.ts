/** How many items at the start of a sorted list pass `isBefore`. */
export function rank<Item>(items: readonly Item[], isBefore: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}

type MapLike<Key, Value> = Pick<Map<Key, Value>, 'get'> & { set(key: Key, value: NoInfer<Value>): unknown };

export function getOrAdd<Key, Value>(map: MapLike<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}

/** Holds a time for each position, and finds the positions whose time has not passed without visiting the others. */
export class Deadlines {
  readonly #leaves: number;
  /** A binary tree in which each node holds the latest time beneath it. */
  readonly #latest: number[];

  constructor(size: number) {
    this.#leaves = 2 ** Math.ceil(Math.log2(Math.max(1, size)));
    this.#latest = Array<number>(2 * this.#leaves).fill(-Infinity);
  }

  extend(position: number, time: number): void {
    for (let node = this.#leaves + position; node > 0 && this.#latest[node]! < time; node >>= 1) {
      this.#latest[node] = time;
    }
  }

  /** The positions from `first` and below `end` whose time is `time` or later, ascending. */
  reaching(time: number, first: number, end: number): number[] {
    const found: number[] = [];
    const visit = (node: number, low: number, high: number): void => {
      if (high <= first || low >= end || this.#latest[node]! < time) return;
      if (node >= this.#leaves) return void found.push(low);
      visit(2 * node, low, (low + high) / 2);
      visit(2 * node + 1, (low + high) / 2, high);
    };
    visit(1, 0, this.#leaves);
    return found;
  }
}
