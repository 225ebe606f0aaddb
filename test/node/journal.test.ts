import { expect, test } from 'vitest';
import { Journal } from '../../lib/node/journal.js';

const CHECKPOINT = { opening: 'o', version: 1, stores: [] };
const idOf = (key) => `\0\0\0\x01b${key}`;

/** A journal with one record for each list of `[key, stamp, deleted]`, all in partition 4. */
function journalOf(...records) {
  const journal = new Journal('store');
  for (const notes of records) {
    const changed = notes.map(([key, seqNo, deleted = false]) => [5, 4, seqNo, deleted, idOf(key)]);
    journal.endBatch([], changed, CHECKPOINT);
  }
  return journal;
}

function spill(journal, extent, watermark, isHealthy = true) {
  const batch = [];
  journal.spill(batch, { watermark: () => watermark, isHealthy: () => isHealthy }, extent);
  return {
    logged: batch.filter(({ key }) => key[0] === 'l').map(({ value }) => Number(value)),
    emptied: batch.filter(({ key }) => key[0] === 'j').length,
  };
}

test('writes that are under way stay in the journal, and are never logged if they then reach every replica', () => {
  const journal = journalOf([['a', 1]], [['b', 2]], [['c', 3]]);
  expect(spill(journal, 'finished', 2)).toEqual({ logged: [], emptied: 1 });
  expect(spill(journal, 'finished', 4)).toEqual({ logged: [], emptied: 2 });
});

test('a sync gets every write that a replica may lack into the log', () => {
  expect(spill(journalOf([['a', 1]], [['b', 2]], [['c', 3]]), 'all', 2)).toEqual({ logged: [2, 3], emptied: 3 });
});

test('writes that a replica has missed do not wait, and so hold no tombstone back', () => {
  const journal = journalOf([['a', 5]], [['b', 1, true]]);
  expect(spill(journal, 'finished', 2, false)).toEqual({ logged: [5, -1], emptied: 2 });
});

test('no record overtakes an earlier one that waits', () => {
  const journal = journalOf(
    [
      ['a', 1, true],
      ['b', 9],
    ],
    [['a', 2, true]],
  );
  expect(spill(journal, 'finished', 3)).toEqual({ logged: [], emptied: 0 });
  expect(spill(journal, 'finished', 10)).toEqual({ logged: [-1, -2], emptied: 2 });
});

test('a write that never ends does not let the journal grow', () => {
  const journal = journalOf(...Array.from({ length: 6000 }, (_, at) => [[`k${at}`, at + 1]]));
  expect(journal.isFull).toBe(true);
  const first = spill(journal, 'finished', 1);
  expect(journal.isFull).toBe(false);
  expect([...first.logged, ...spill(journal, 'all', 1).logged]).toEqual(
    Array.from({ length: 6000 }, (_, at) => at + 1),
  );
});
