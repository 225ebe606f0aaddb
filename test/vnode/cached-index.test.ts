// A cached index against a plain map of the same entries.
import { expect, test } from 'vitest';
import { AFTER, encodeShort } from '../../lib/util/bytes.js';
import { Rng } from '../../lib/sim/rng.js';
import { CachePool } from '../../lib/vnode/cache-pool.js';
import { CachedIndex } from '../../lib/vnode/cached-index.js';
import { entriesOf } from '../../lib/vnode/keys.js';

const BUCKET = '\0\x01t\0\x01b';

/** The entry of a key in `$key`, in one of three partitions. */
function entry(key, partition) {
  const [{ row, value }] = entriesOf(BUCKET + key, partition, { siblings: [{ entries: [], expiresAt: 0 }] } as any);
  return { row, value, partition };
}

test.each([1, 2, 3, 4])('what it answers is exact through loads, writes and evictions: seed %i', async (seed) => {
  const rng = new Rng(seed);
  const pool = new CachePool(30_000, 0);
  const index = new CachedIndex(pool, false, () => {});
  const stored = new Map<string, ReturnType<typeof entry>>();
  const anyKey = () => `k${rng.between(100, 160)}`;
  const between = (gte, lt, reverse) => {
    const positions = [...stored.keys()].filter((one) => one >= gte && one < lt).sort();
    return reverse ? positions.reverse() : positions;
  };
  const write = () => {
    const one = entry(anyKey(), rng.between(0, 2));
    const [position, isRemoval] = [encodeShort(rng.between(0, 1)) + one.row, rng.chance(0.3)];
    if (isRemoval) stored.delete(position);
    else stored.set(position, one);
    index.write(position, isRemoval ? undefined : one.value);
  };
  const answers = { hits: 0, misses: 0 };
  for (let step = 0; step < 100; step++) write();
  for (let step = 0; step < 2000; step++) {
    write();
    pool.limitBytes = rng.chance(0.03) ? 8000 : 60_000;
    pool.trim();
    const [vnode, reverse, countMax] = [rng.between(0, 1), rng.chance(0.5), rng.pick([1, 3, 10, 100])];
    const [gte, lt] = [rng.chance(0.1) ? '' : `\0${anyKey()}`, rng.chance(0.1) ? AFTER : `\0${anyKey()}~`].sort();
    const head = encodeShort(vnode);
    const seen = [];
    const more = index.scan(vnode, { gte, lt }, reverse, countMax, (row, partition) => seen.push([row, partition]) > 0);
    if (more !== undefined) {
      const due = between(head + gte, head + lt, reverse).map((one) => [
        stored.get(one).row,
        stored.get(one).partition,
      ]);
      expect(seen).toEqual(due.slice(0, countMax));
      expect(more ? seen.length === countMax : due.length <= countMax).toBe(true);
      answers.hits += 1;
      continue;
    }
    answers.misses += 1;
    const gap = index.gapFrom(head + (reverse ? lt : gte), reverse);
    const read = async () => {
      // Writes land on both sides of the moment at which the store is read.
      write();
      const all = between(gap.gte, gap.lt, reverse);
      const pairs = all.slice(0, rng.between(1, 12)).map((one) => [`index${one}`, stored.get(one).value]);
      write();
      return { pairs, more: pairs.length < all.length } as any;
    };
    await index.load(gap, reverse, read, 'index'.length);
    pool.trim();
    expect(pool.usedBytes).toBeLessThanOrEqual(pool.limitBytes);
  }
  expect(Math.min(answers.hits, answers.misses)).toBeGreaterThan(20);
  index.clear();
  expect([pool.usedBytes, pool.evictable.size]).toEqual([0, 0]);
});

test('rows that only writes use are let go, unless they are pinned', async () => {
  for (const isPinned of [false, true]) {
    const pool = new CachePool(1e9, 1e9);
    const index = new CachedIndex(pool, isPinned, () => {});
    await index.load({ gte: '', lt: AFTER }, false, async () => ({ pairs: [], more: false }), 0);
    const { row, value } = entry('k', 0);
    for (let writes = 0; writes < 2000; writes++) index.write(encodeShort(0) + row, value);
    expect(pool.usedBytes > 0).toBe(isPinned);
  }
});

test('a segment that outgrows its bound is let go, although it is read', async () => {
  const pool = new CachePool(1e6, 0);
  const index = new CachedIndex(pool, false, () => {});
  await index.load({ gte: '', lt: AFTER }, false, async () => ({ pairs: [], more: false }), 0);
  let writes = 0;
  for (; writes < 5000 && index.scan(0, { gte: '', lt: AFTER }, false, 1, () => true) !== undefined; writes++) {
    const { row, value } = entry(String(writes).padStart(100), 0);
    index.write(encodeShort(0) + row, value);
  }
  expect(writes).toBeGreaterThan(300);
  expect(writes).toBeLessThan(1500);
});
