import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hashOf, TermFilter } from '../../lib/vnode/term-filter.js';

const bytes = fc.string({ unit: fc.nat(255).map((code) => String.fromCharCode(code)), maxLength: 12 });

test('it has all that was added, however small or overfull it is', () => {
  const terms = fc.array(bytes, { maxLength: 300, size: 'max' });
  const property = fc.property(fc.constantFrom(0, 1, 32, 100.5, 4096), terms, (size, added) => {
    const filter = new TermFilter(size);
    expect(added.filter((term) => filter.mayHave(hashOf(term)))).toEqual([]);
    for (const term of added) filter.add(hashOf(term));
    expect(added.filter((term) => !filter.mayHave(hashOf(term)))).toEqual([]);
    expect(filter.size).toBeLessThanOrEqual(new Set(added).size);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test.each([
  ['counted terms', (i) => `user${i}@example.com`],
  ['the same terms on other vnodes', (i) => `esize_int\0\0${String.fromCharCode(i % 64)}${i >> 6}`],
])('at its capacity it turns away 98 in 100 of the absent: %s', (_, termAt) => {
  const filter = new TermFilter(20_000);
  const { capacity } = filter;
  for (let pass = 0; pass < 2; pass++) for (let i = 0; i < capacity; i++) filter.add(hashOf(termAt(2 * i)));
  expect(capacity).toBe(16_000);
  expect(filter.size).toBeGreaterThan(0.99 * capacity);
  expect(filter.size).toBeLessThanOrEqual(capacity);

  let mistakes = 0;
  for (let i = 0; i < capacity; i++) if (filter.mayHave(hashOf(termAt(2 * i + 1)))) mistakes += 1;
  expect(mistakes / capacity).toBeLessThan(0.02);
});

test('a hash up to an offset is that of the text cut there', () => {
  const property = fc.property(bytes, bytes, (head, tail) => hashOf(head + tail, head.length) === hashOf(head));
  fc.assert(property, { seed: 1 });
});
