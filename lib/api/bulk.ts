import pMap from 'p-map';

const GETS_AT_ONCE = 128;

/** Maps with a bounded number of calls under way, and starts no more after one fails. */
export function mapBounded<Item, Result>(
  items: readonly Item[],
  map: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  return pMap(items, map, { concurrency: GETS_AT_ONCE });
}
