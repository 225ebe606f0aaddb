import { expect, test } from 'vitest';
import { keysUpTo, scene } from '../kv/scene.js';

const objects = keysUpTo(90).map((key, n) => ({
  key,
  value: { group: n % 7 === 0 ? ['a', 'b'] : 'ab'[n % 2], at: n % 5 === 0 ? [n % 13, 20 - (n % 3)] : n % 11, n },
}));

test.each([false, true])(
  'pages from memory give each object once, at its greatest item, with reverse %s',
  async (reverse) => {
    const { cluster, bucket } = await scene();
    await bucket.putMany(objects);
    await bucket.createIndex({ group: 1, at: -1 }, { include: ['n'], resident: true });
    await cluster.settle();
    const greatest = ({ value }) => Math.max(...[value.at].flat());
    const expected = objects
      .filter(({ value }) => [value.group].flat().includes('a') && value.n !== 4)
      .toSorted((one, other) => greatest(other) - greatest(one))
      .map(({ key, value }) => ({ key, value: { n: value.n } }));
    const query = { where: { group: 'a', n: { $ne: 4 } }, sort: { at: -1 }, values: ['n'], limit: 3, reverse };
    const { misses } = cluster.status().cache;
    const rows = [];
    let continuation;
    do {
      const page = await bucket.query({ ...query, continuation });
      rows.push(...page.rows);
      ({ continuation } = page);
    } while (continuation);
    expect(rows).toEqual(reverse ? expected.toReversed() : expected);
    expect(cluster.status().cache.misses).toBe(misses);
  },
);
