import { invalidArgument, show } from '../util/errors.js';

const GETS_AT_ONCE = 128;

/** Maps with a bounded number of calls under way, and starts no more after one fails. */
export async function mapBounded<Item, Result>(
  items: readonly Item[],
  map: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    try {
      for (let at = next++; at < items.length; at = next++) results[at] = await map(items[at]!);
    } catch (error) {
      next = items.length;
      throw error;
    }
  };
  await Promise.all(Array.from({ length: Math.min(GETS_AT_ONCE, items.length) }, work));
  return results;
}

export function checkIterable(given: unknown, subject: string, allowAsync: boolean): void {
  const isList = typeof given === 'object' && given !== null && !(given instanceof Uint8Array);
  if (isList && (Symbol.iterator in given || (allowAsync && Symbol.asyncIterator in given))) return;
  throw invalidArgument(`${subject} must be an array or another iterable, not ${show(given)}`);
}
