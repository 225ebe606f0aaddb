import { expect, test } from 'vitest';
import { mergeRows } from '../../lib/query/merge-rows.js';
import { Rng } from '../../lib/sim/rng.js';

test('a merge agrees with a sort, for rows that tie, end early or share a prefix', () => {
  const rng = new Rng(1);
  for (let round = 0; round < 500; round++) {
    const prefix = rng.pick(['', 'term\0']);
    const draw = () => prefix + Array.from({ length: rng.between(0, 7) }, () => rng.pick(['\0', 'a', '\xff'])).join('');
    const rows = [...new Set(Array.from({ length: rng.between(0, 60) }, draw))].sort();
    const lists = [[], [], []];
    for (const row of round % 2 ? rows : rows.toReversed()) rng.pick(lists).push(row);
    expect(mergeRows(lists)).toEqual(rows);
  }
});

test('a row that two replicas sent is a broken invariant', () => {
  expect(() => mergeRows([['a', 'b'], ['b']])).toThrow(/only one replica/);
});
