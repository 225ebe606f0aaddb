import { expect, test } from 'vitest';
import { allPages } from '../support/queries.js';
import { openWired } from '../support/wired.js';

const COUNT = 60;
const LARGE = 2_600_000;
const keys = Array.from({ length: COUNT }, (_, n) => `k${String(n).padStart(2, '0')}`);
const sizeOf = (key) => (keys.indexOf(key) % 3 === 0 ? 10 : LARGE);

async function filled() {
  const wired = await openWired({ ringSize: 64 });
  const bucket = wired.cluster.bucket('things', { encoding: 'buffer' });
  await bucket.putMany(
    keys.map((key, n) => ({ key, value: Buffer.alloc(sizeOf(key), key), indexes: { n_int: n, all_bin: 'x' } })),
  );
  return { ...wired, bucket };
}

const largeSent = (wire) =>
  wire.exchanges
    .flatMap(({ kind, reply }) => (kind === 'scan' && reply ? reply.flatMap(({ objects }) => objects) : []))
    .filter(({ siblings }) => siblings[0].value.length === LARGE).length;

test('large values are not read far ahead, in any shape of query and through the loss of a node', async () => {
  const { cluster, bucket, wire } = await filled();
  const all = { index: 'all_bin', eq: 'x' };
  const shapes = [
    { index: 'n_int' },
    { index: 'n_int', reverse: true },
    { and: [all, { index: 'n_int' }] },
    { ...all, keys },
  ];
  for (const shape of shapes) {
    wire.exchanges.length = 0;
    const seen = [];
    let [large, aheadMax] = [0, 0];
    for await (const { key, value } of bucket.stream({ ...shape, values: true })) {
      expect(value.equals(Buffer.alloc(sizeOf(key), key))).toBe(true);
      if (value.length === LARGE) large += 1;
      // Later, few vnodes are left to share a round, and these values no longer count as large.
      if (seen.length < 12) aheadMax = Math.max(aheadMax, largeSent(wire) - large);
      if (seen.push(key) === 30 && shape === shapes.at(-1)) await cluster.stop('n2');
    }
    expect(seen).toEqual(shape.reverse ? keys.toReversed() : keys);
    expect(aheadMax).toBeLessThan(2);
  }
});

test('pages of large values miss nothing, in order or not', async () => {
  const { bucket } = await filled();
  for (const order of [undefined, 'any']) {
    const pages = await allPages(bucket, { index: 'n_int', values: true, limit: 25, order });
    expect(pages.flatMap((page) => page.keys).sort()).toEqual(keys);
  }
});
