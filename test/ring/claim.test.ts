import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { claim, initialOwners } from '../../lib/ring/claim.js';

const RING_SIZES = [8, 16, 32, 64, 128, 256, 512, 1024];
const names = (count) => Array.from({ length: count }, (_, index) => `n${index + 1}`);
const moves = (before, after) => before.filter((node, vnode) => node !== after[vnode]).length;
const sharesOf = (owners, nodes) => nodes.map((node) => owners.filter((owner) => owner === node).length);
const spansOf = (owners, width) =>
  owners.map((_, at) => new Set(Array.from({ length: width }, (__, step) => owners[(at + step) % owners.length])).size);

/** What is wrong with the spacing or the balance, if anything. */
function faultOf(owners, nodes) {
  const shares = sharesOf(owners, nodes);
  const spans = spansOf(owners, 3);
  if (!owners.every((node) => nodes.includes(node))) return 'an owner is no member';
  if (Math.max(...shares) - Math.min(...shares) > 1) return 'unbalanced';
  if (Math.min(...spans) < Math.min(2, nodes.length)) return 'three neighbours on one node';
  const crowded = spans.filter((span) => span < 3).length;
  return nodes.length >= 3 && crowded > (nodes.length === 3 ? 2 : 0) ? 'crowded' : undefined;
}

function checkedClaim(before, nodes) {
  const after = claim(Object.freeze(before), Object.freeze(nodes));
  expect(after).toHaveLength(before.length);
  expect(faultOf(after, nodes), `${nodes.length} nodes`).toBeUndefined();
  return after;
}

function* everyRing(size, nodes) {
  for (let code = 0; code < nodes.length ** size; code++) {
    yield Array.from({ length: size }, (_, vnode) => nodes[Math.floor(code / nodes.length ** vnode) % nodes.length]);
  }
}

describe.each(RING_SIZES)('ring %i', (size) => {
  test('a new ring is balanced, spaced 4 wherever it can be, and needs no claim', () => {
    for (let count = 1; count <= 32; count++) {
      const nodes = names(count);
      const owners = initialOwners(size, nodes);
      expect(owners).toHaveLength(size);
      expect(faultOf(owners, nodes), `${count} nodes`).toBeUndefined();
      expect(Math.min(...spansOf(owners, 4)) === 4, `${count} nodes`).toBe(Math.ceil(size / count) <= size / 4);
      const head = owners.slice(0, Math.max(0, size - Math.max(16, count + 3)));
      expect(head).toEqual(head.map((_, vnode) => nodes[vnode % count]));
      expect(claim(owners, nodes.toReversed())).toEqual(owners);
    }
  });

  test('growing to 32 nodes and shrinking again keeps the rules, with few moves', () => {
    let nodes = names(1);
    let owners = initialOwners(size, nodes);
    for (let count = 2; count <= 32; count++) {
      nodes = names(count);
      const before = owners;
      owners = checkedClaim(before, nodes);
      // Three nodes must take strict turns, whatever that moves.
      const movesMax = count === 3 ? size : 1.5 * Math.ceil(size / count);
      expect(moves(before, owners), `to ${count}`).toBeLessThanOrEqual(movesMax);
    }
    while (nodes.length > 1) {
      nodes = nodes.toSpliced(7 % nodes.length, 1);
      const before = owners;
      owners = checkedClaim(before, nodes);
      const movesMax = nodes.length === 3 ? size : 2.5 * Math.ceil(size / (nodes.length + 1)) + 2;
      expect(moves(before, owners), `to ${nodes.length}`).toBeLessThanOrEqual(movesMax);
    }
  });

  test('any earlier owners are mended', () => {
    const rings = fc
      .integer({ min: 1, max: 12 })
      .chain((count) => fc.array(fc.constantFrom(...names(count)), { minLength: size, maxLength: size }));
    const counts = fc.oneof(fc.integer({ min: 1, max: 6 }), fc.integer({ min: 1, max: 32 }));
    fc.assert(
      fc.property(rings, fc.boolean(), counts, (owners, inBlocks, count) => {
        checkedClaim(inBlocks ? owners.toSorted() : owners, names(count));
      }),
      { seed: size, numRuns: Math.max(8, 1024 / size) },
    );
  });
});

test('the default ring is plain round-robin', () => {
  expect(initialOwners(64, names(5))).toEqual(Array.from({ length: 64 }, (_, vnode) => `n${(vnode % 5) + 1}`));
});

test('a sixth node joins ring 64 with the fewest moves possible', () => {
  const before = initialOwners(64, names(5));
  expect(moves(before, checkedClaim(before, names(6)))).toBe(10);
});

test('a node that replaces another takes its vnodes and no others', () => {
  const before = initialOwners(64, names(5));
  expect(claim(before, ['n1', 'n2', 'n7', 'n4', 'n5'])).toEqual(before.map((node) => (node === 'n3' ? 'n7' : node)));
});

test('the same arguments give the same owners', () => {
  const before = initialOwners(64, names(5));
  expect(claim(before, names(4))).toEqual(claim(before, names(4)));
});

test('three nodes cannot crowd fewer than two partitions of ring 8', () => {
  const crowded = Array.from(everyRing(8, names(3)), (owners) => spansOf(owners, 3).filter((span) => span < 3).length);
  expect(Math.min(...crowded)).toBe(2);
});

test.each([2, 4])('a claim by %i nodes on ring 8 is within one move of the brute-force minimum', (count) => {
  const nodes = names(count);
  const sound = [...everyRing(8, nodes)].filter((owners) => faultOf(owners, nodes) === undefined);
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...names(5)), { minLength: 8, maxLength: 8 }), (before) => {
      const least = Math.min(...sound.map((owners) => moves(before, owners)));
      expect(moves(before, checkedClaim(before, nodes))).toBeLessThanOrEqual(least + 1);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test('no nodes, or a name given twice, is refused', () => {
  expect(() => initialOwners(8, [])).toThrow('at least one node');
  expect(() => claim(initialOwners(8, ['a']), ['a', 'a'])).toThrow('distinct names');
});
