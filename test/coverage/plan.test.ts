import fc from 'fast-check';
import { planCoverage, RingdexError } from 'ringdex/coverage';
import { expect, test } from 'vitest';
import { checkPlan, holdersOn, range, smallestCovers } from './model.js';

function checkedPlan(ringSize, nVal, offline, offset) {
  const plan = planCoverage({ ringSize, nVal, offline, offset });
  checkPlan(plan, range(ringSize), holdersOn(ringSize, nVal, offline));
  return plan;
}

/** Every offset gives a smallest plan, and between them they use every vnode that is in one. */
function checkEveryOffset(ringSize, nVal, offline) {
  const covers = smallestCovers(ringSize, range(ringSize), holdersOn(ringSize, nVal, offline));
  const plans = range(ringSize).map((offset) => checkedPlan(ringSize, nVal, offline, offset));
  expect(new Set(plans.map(({ scans }) => scans.length))).toEqual(new Set([covers[0].length]));
  expect(new Set(plans.flatMap(({ scans }) => scans.map(({ vnode }) => vnode)))).toEqual(new Set(covers.flat()));
}

test.each([1, 2, 3, 4, 5, 6, 7, 8])('ring %i: every n_val, outage and offset gives the minimum', (ringSize) => {
  for (let nVal = 1; nVal <= ringSize + 1; nVal++) {
    for (let mask = 0; mask < 2 ** ringSize; mask++) {
      const offline = range(ringSize).filter((vnode) => mask & (1 << vnode));
      checkEveryOffset(ringSize, nVal, offline);
    }
  }
});

test('plans on rings of 9 to 13 equal the brute-force minimum', () => {
  const rings = fc
    .integer({ min: 9, max: 13 })
    .chain((size) => fc.tuple(fc.constant(size), fc.integer({ min: 1, max: 6 }), fc.subarray(range(size))));
  fc.assert(
    fc.property(rings, ([ringSize, nVal, offline]) => checkEveryOffset(ringSize, nVal, offline)),
    { seed: 1, numRuns: 60 },
  );
});

test('ring 8, n_val 3: each partition is read exactly once under every offset and single outage', () => {
  for (const offset of range(8)) {
    for (const vnode of range(8)) {
      const { scans } = checkedPlan(8, 3, [vnode], offset);
      expect(scans.flatMap(({ partitions }) => partitions).toSorted((a, b) => a - b)).toEqual(range(8));
    }
  }
});

test.each([
  ['no node down', 22, []],
  ['the second of 5 nodes down', 25, range(64).filter((vnode) => vnode % 5 === 1)],
  ['the second of 4 nodes down', 24, range(64).filter((vnode) => vnode % 4 === 1)],
  ['2 neighbours of 8 nodes down', 24, range(64).filter((vnode) => vnode % 8 < 2)],
])('ring 64, n_val 3, %s: %i vnodes', (_, count, offline) => {
  for (const offset of range(64)) expect(checkedPlan(64, 3, offline, offset).scans).toHaveLength(count);
});

test('offsets spread the load evenly over a healthy ring', () => {
  const loads = Array(64).fill(0);
  for (const offset of range(64)) {
    for (const scan of planCoverage({ ringSize: 64, nVal: 3, offset }).scans)
      loads[scan.vnode] += scan.partitions.length;
  }
  expect(loads).toEqual(Array(64).fill(64));
});

test('takes extreme sizes and offsets, and a vnode listed twice', () => {
  expect(planCoverage({ ringSize: 65_536, nVal: 3 }).scans).toHaveLength(21_846);
  expect(planCoverage({ ringSize: 65_536, nVal: Number.MAX_SAFE_INTEGER }).scans).toHaveLength(1);
  for (const offset of [-1, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER]) {
    expect(checkedPlan(1024, 3, [4, 4], offset).scans).toHaveLength(342);
  }
});

test.each([
  [undefined, 'takes an object'],
  [null, 'takes an object'],
  [{ nVal: 3 }, 'ringSize'],
  [{ ringSize: 0, nVal: 3 }, 'ringSize'],
  [{ ringSize: '64', nVal: 3 }, 'ringSize'],
  [{ ringSize: 65_537, nVal: 3 }, 'ringSize'],
  [{ ringSize: 8, nVal: 0 }, 'nVal'],
  [{ ringSize: 8, nVal: 1.5 }, 'nVal'],
  [{ ringSize: 8, nVal: 3, offset: Number.NaN }, 'offset'],
  [{ ringSize: 8, nVal: 3, offline: 4 }, 'offline'],
  [{ ringSize: 8, nVal: 3, offline: [8] }, 'offline'],
  [{ ringSize: 8, nVal: 3, offline: ['n2'] }, 'offline'],
  [{ ringSize: 8, nVal: 3, down: [1] }, 'unknown option "down"'],
])('refuses %j', (options, cause) => {
  expect(() => planCoverage(options)).toThrow(RingdexError);
  expect(() => planCoverage(options)).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(cause) }),
  );
});
