import fc from 'fast-check';
import { expect, test } from 'vitest';
import { crowdedPartitions, preferenceList, primariesOf } from '../../lib/ring/ring.js';

const ring = (letters) => letters.split('');
const listOf = (owners, partition, down) =>
  preferenceList(ring(owners), partition, 3, (node) => !down.includes(node))
    .map(({ vnode, node, primary }) => `${vnode}${node}${primary ? '' : '*'}`)
    .join(' ');

test('primaries wrap round the ring', () => {
  expect(primariesOf(ring('abcdabce'), 6, 3)).toEqual([
    { vnode: 6, node: 'c' },
    { vnode: 7, node: 'e' },
    { vnode: 0, node: 'a' },
  ]);
});

test.each([
  ['a healthy ring has only primaries', 'abcdeabc', 0, '', '0a 1b 2c'],
  ['a fallback keeps the vnode number', 'abcdeabc', 0, 'b', '0a 1d* 2c'],
  ['each fallback is another node', 'abcdeabc', 0, 'ac', '0d* 1b 2e*'],
  ['a node that is down is no fallback', 'abcdeabc', 0, 'ad', '0e* 1b 2c'],
  ['a later primary is no fallback', 'abcbdabc', 0, 'a', '0d* 1b 2c'],
  ['the search wraps', 'abcdeabc', 6, 'c', '6b 7d* 0a'],
  ['a primary with no fallback is left out', 'abcdabcd', 0, 'ab', '0d* 2c'],
  ['one node may hold several primaries', 'aaaaaaaa', 7, '', '7a 0a 1a'],
  ['nothing is left when all are down', 'abcdabcd', 0, 'abcd', ''],
])('%s', (_, owners, partition, down, expected) => {
  expect(listOf(owners, partition, down)).toBe(expected);
});

test('a list uses only nodes that are up, and as many fallbacks as are needed and free', () => {
  const nodes = ring('abcdef');
  const rings = fc.array(fc.constantFrom(...nodes), { minLength: 8, maxLength: 8 });
  fc.assert(
    fc.property(rings, fc.nat(7), fc.integer({ min: 1, max: 8 }), fc.subarray(nodes), (owners, partition, nVal, up) => {
      const list = preferenceList(owners, partition, nVal, (node) => up.includes(node));
      const wanted = [...owners, ...owners].slice(partition, partition + nVal);
      const free = up.filter((node) => owners.includes(node) && !wanted.includes(node));
      const kept = wanted.filter((node) => up.includes(node));
      const fallbacks = list.filter(({ primary }) => !primary).map(({ node }) => node);
      expect(list.filter(({ primary }) => primary).map(({ node }) => node)).toEqual(kept);
      expect(fallbacks).toHaveLength(Math.min(nVal - kept.length, free.length));
      expect(free.filter((node) => fallbacks.includes(node))).toHaveLength(fallbacks.length);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('crowded partitions are found across the wrap, for the n_val asked', () => {
  expect(crowdedPartitions(ring('abcdabcd'), 4)).toEqual([]);
  expect(crowdedPartitions(ring('abcabcab'), 2)).toEqual([]);
  expect(crowdedPartitions(ring('abcabcab'), 3)).toEqual([6, 7]);
  expect(crowdedPartitions(ring('aaaaaaaa'), 1)).toEqual([]);
});
