// Keeps one record for each order, joined from three feeds whose changes arrive late, twice and in any order.
// Usage: npx tsx examples/out-of-order.ts
import { deepStrictEqual } from 'node:assert/strict';
import { openCluster, RingdexError } from 'ringdex';

type Feed = 'customer' | 'payment' | 'shipping';

/** A feed numbers its own changes, and each change carries the feed's whole part of the record. */
interface Part {
  version: number;
  state: string;
}

interface Change extends Part {
  order: string;
  feed: Feed;
}

const changes: Change[] = [
  { order: 'o1', feed: 'customer', version: 1, state: 'Ann, Bergen' },
  { order: 'o1', feed: 'payment', version: 1, state: 'pending' },
  { order: 'o1', feed: 'customer', version: 2, state: 'Ann, Oslo' },
  { order: 'o1', feed: 'payment', version: 2, state: 'paid' },
  { order: 'o1', feed: 'shipping', version: 1, state: 'packed' },
  { order: 'o1', feed: 'shipping', version: 2, state: 'sent' },
  { order: 'o2', feed: 'customer', version: 1, state: 'Bob, Lyon' },
  { order: 'o2', feed: 'payment', version: 1, state: 'paid' },
  { order: 'o2', feed: 'payment', version: 2, state: 'refunded' },
];

await using cluster = await openCluster({ memory: true });
const orders = cluster.bucket<Partial<Record<Feed, Part>>>('orders');
await orders.createIndex('payment_bin', { path: 'payment.state' });

const arrivals = [...changes, ...changes].map((change) => ({ change, at: Math.random() })).sort((a, b) => a.at - b.at);
const applied = (await Promise.all(arrivals.map(({ change }) => apply(change)))).filter(Boolean).length;
console.log(`${arrivals.length} changes arrived: ${applied} were applied, and the rest were stale or repeats.`);

const { rows } = await orders.query({ index: '$key', values: true });
for (const { key, value } of rows) console.log(key, value);
console.log('Paid:', (await orders.query({ index: 'payment_bin', eq: 'paid' })).keys);

// However they arrived, the records are those that the changes give in their true order.
const expected: Record<string, Partial<Record<Feed, Part>>> = {};
for (const { order, feed, ...part } of changes) (expected[order] ??= {})[feed] = part;
deepStrictEqual(Object.fromEntries(rows.map(({ key, value }) => [key, value])), expected);

/** False if the record already has this change or a later one from its feed. So it is safe to retry after any failure. */
async function apply({ order, feed, ...part }: Change): Promise<boolean> {
  // Unlike $lt, this also holds when the feed has no part in the record yet.
  const isNewer = { [`value.${feed}.version`]: { $not: { $gte: part.version } } };
  try {
    await orders.update(order, { $set: { [feed]: part } }, { upsert: {}, if: isNewer });
    return true;
  } catch (error) {
    if (error instanceof RingdexError && error.code === 'CONDITION_FAILED') return false;
    throw error;
  }
}
