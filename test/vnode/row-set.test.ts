import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeShort } from '../../lib/util/bytes.js';
import { RowSet } from '../../lib/vnode/row-set.js';

const EVERYTHING = { gte: '', lt: '\xff'.repeat(9) };

const detailsOf = (partition, expiresAt, view?) =>
  encodeShort(partition) + (expiresAt === 0 ? '' : expiresAt) + (view ? `\x01${view}` : '');

function scanned(set, span, reverse = false, countMax = Infinity, stopAt = Infinity) {
  const seen = [];
  set.flush();
  const more = set.scan(span, reverse, countMax, (...entry) => seen.push(entry) < stopAt);
  return { seen, more };
}

// Few bytes, so that rows repeat and begin one another. The long ones fill blocks, and the longest outgrow one.
const stem = fc.string({ unit: fc.constantFrom('\0', 'a', '\x80', '\xff'), maxLength: 3 });
const row = fc
  .tuple(stem, fc.constantFrom(0, 0, 1, 180, 180, 800, 5000))
  .map(([start, padding]) => start + 'x'.repeat(padding));
// Details of 255 bytes or more have their length in another form.
const view = fc.constantFrom(0, 0, 1, 251, 252, 9000).map((length) => '\xff'.repeat(length) || undefined);
const step = fc.oneof(
  fc.record({ set: row, partition: fc.nat(1023), expiresAt: fc.constantFrom(0, 7, 1_900_000_000_000), view }),
  fc.record({ remove: row }),
  fc.record({ removeFrom: fc.nat(), count: fc.integer({ min: 1, max: 3 }) }),
  fc.record({ set: row, partition: fc.nat(1023), expiresAt: fc.constant(0) }),
);
const read = fc.record({
  span: fc.oneof(fc.constant(EVERYTHING), fc.record({ gte: row, lt: row })),
  reverse: fc.boolean(),
  countMax: fc.constantFrom(1, 2, 7, 30, 1000),
  stopAt: fc.constantFrom(1, 5, Infinity, Infinity),
});

function play(set, model, { set: added, partition, expiresAt, view: held, remove, removeFrom, count }) {
  if (added !== undefined) {
    set.set(added, detailsOf(partition, expiresAt, held));
    model.set(added, [added, partition, expiresAt, held]);
    return;
  }
  const from = removeFrom % model.size;
  for (const doomed of remove === undefined ? [...model.keys()].sort().slice(from, from + count) : [remove]) {
    set.set(doomed, '');
    model.delete(doomed);
  }
}

test('scans agree with a sorted array through sets, overwrites and deletes', () => {
  let compared = 0;
  const round = fc.tuple(fc.array(step, { maxLength: 120, size: 'max' }), fc.array(read, { minLength: 4 }));
  const property = fc.property(fc.array(round, { minLength: 3, maxLength: 3 }), (rounds) => {
    const [set, model] = [new RowSet(), new Map()];
    for (const [steps, reads] of rounds) {
      for (const one of steps) play(set, model, one);
      for (const { span, reverse, countMax, stopAt } of reads) {
        const inSpan = [...model.keys()].sort().filter((key) => key >= span.gte && key < span.lt);
        const wanted = (reverse ? inSpan.toReversed() : inSpan).slice(0, Math.min(countMax, stopAt));
        const { seen, more } = scanned(set, span, reverse, countMax, stopAt);
        expect(seen).toEqual(wanted.map((key) => model.get(key)));
        expect(more).toBe(wanted.length < inSpan.length || wanted.length === stopAt);
        compared += seen.length;
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 80, unbiased: true });
  expect(compared).toBeGreaterThan(3000);
});

const COUNT = 5000;
const rowAt = (i) => `term${String(i).padStart(5, '0')}\0key`;

test.each([
  ['rising', (i) => i],
  ['falling', (i) => COUNT - 1 - i],
  ['scattered', (i) => (i * 2003) % COUNT],
])('rows in %s order come back sorted, are counted in its size, and give their room back', (_, order) => {
  const set = new RowSet();
  const emptyBytes = set.sizeBytes;
  const rows = Array.from({ length: COUNT }, (_row, i) => rowAt(i));
  for (let i = 0; i < COUNT; i++) set.set(rows[order(i)], detailsOf(1, 0));
  expect(scanned(set, EVERYTHING).seen.map(([key]) => key)).toEqual(rows);
  const rowBytes = COUNT * rows[0].length;
  expect(set.sizeBytes).toBeGreaterThan(rowBytes);
  expect(set.sizeBytes).toBeLessThan(4 * rowBytes);

  for (let i = 0; i < COUNT; i++) set.set(rows[order(i)], '');
  expect(scanned(set, EVERYTHING)).toEqual({ seen: [], more: false });
  expect(set.sizeBytes).toBeLessThan(2 * emptyBytes);
});

test('a count that ends at any row, a block edge included, says whether more follow', () => {
  const set = new RowSet();
  for (let i = 0; i < 300; i++) set.set(rowAt(i), detailsOf(1, 0));
  for (const reverse of [false, true]) {
    for (let countMax = 1; countMax <= 300; countMax++) {
      const { seen, more } = scanned(set, EVERYTHING, reverse, countMax);
      expect([seen.length, more]).toEqual([countMax, countMax < 300]);
    }
  }
});
