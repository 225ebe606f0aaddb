import fc from 'fast-check';
import { expect, test } from 'vitest';
import { coverPartitions } from '../../lib/coverage/partial.js';
import { planCoverage } from '../../lib/coverage/plan.js';
import { checkPlan, holdersOn, range, smallestCovers } from './model.js';

const nVals = fc.integer({ min: 1, max: 5 });

function checkedCover(ringSize, partitions, holders, offset) {
  const plan = coverPartitions({ ringSize, partitions, holders, offset });
  checkPlan(plan, partitions, holders);
  return plan.scans.map(({ vnode }) => vnode);
}

test('any subset of partitions gets the brute-force minimum when whole vnodes are offline', () => {
  const subsets = fc.shuffledSubarray(range(9));
  fc.assert(
    fc.property(
      subsets,
      subsets,
      fc.integer({ min: 1, max: 10 }),
      fc.integer(),
      (partitions, offline, nVal, offset) => {
        const holders = holdersOn(9, nVal, offline);
        expect(smallestCovers(9, partitions, holders)).toContainEqual(checkedCover(9, partitions, holders, offset));
      },
    ),
    { seed: 1, numRuns: 1500 },
  );
});

test('the whole ring takes as many vnodes as planCoverage', () => {
  fc.assert(
    fc.property(nVals, fc.subarray(range(64)), fc.nat(), (nVal, offline, offset) => {
      const { scans } = planCoverage({ ringSize: 64, nVal, offline });
      expect(checkedCover(64, range(64), holdersOn(64, nVal, offline), offset)).toHaveLength(scans.length);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('with holes in what vnodes hold, the plan is valid and needs each of its vnodes', () => {
  const steps = fc.array(fc.shuffledSubarray(range(5)), { minLength: 16, maxLength: 16 });
  fc.assert(
    fc.property(steps, fc.subarray(range(16)), fc.nat(), (held, partitions, offset) => {
      const holders = (partition) => held[partition].map((step) => (partition + step) % 16);
      const vnodes = checkedCover(16, partitions, holders, offset);
      const choices = partitions.map((partition) => holders(partition).filter((vnode) => vnodes.includes(vnode)));
      expect(new Set(choices.filter((choice) => choice.length === 1).flat())).toEqual(new Set(vnodes));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('offsets take turns among the holders of a lone partition', () => {
  expect(range(3).flatMap((offset) => checkedCover(8, [7], holdersOn(8, 3, []), offset))).toEqual([7, 0, 1]);
});

test('a partition listed twice is read once', () => {
  expect(coverPartitions({ ringSize: 8, partitions: [2, 2], holders: () => [3], offset: 0 })).toEqual({
    scans: [{ vnode: 3, partitions: [2] }],
    uncovered: [],
  });
});
