// The schedule for a store that is too large to verify whole before it opens.
import { rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Scrubber } from '../../../lib/runtime/leveldb/scrubber.js';
import { TableVerifier } from '../../../lib/runtime/leveldb/table.js';
import { Watchdog } from '../../../lib/runtime/watchdog.js';
import { addTable, filesIn, flipBit, noise, openLevel } from './stores.js';

const TABLE_BYTES = 10_000;
/** Opening verifies two of the ten tables. A step verifies three of those that are left, and later on one. */
const BUDGETS = { openBytes: 2 * TABLE_BYTES, backlogStepBytes: 3 * TABLE_BYTES, stepBytes: 1, stepsBetweenSurveys: 4 };

/** A store of ten tables that has been opened and closed once. `verifiedBy` lists the tables that some work verifies. */
async function largeStore() {
  const { dir, level } = await openLevel();
  const add = (key) => addTable(level, [[key, noise(key, TABLE_BYTES)]]);
  for (let n = 0; n < 10; n++) await add(`key-${n}`);
  const tables = filesIn(dir, /\.ldb$/);
  expect(tables).toHaveLength(10);
  const spy = vi.spyOn(TableVerifier.prototype, 'verify');
  onTestFinished(() => spy.mockRestore());

  async function verifiedBy(work) {
    spy.mockClear();
    await work();
    return spy.mock.calls.map(([, { name }]) => name).sort();
  }

  async function open() {
    const scrubber = new Scrubber(dir, new Watchdog(60_000), BUDGETS);
    const verified = await verifiedBy(() => scrubber.beforeOpen());
    const steps = (count) =>
      verifiedBy(async () => {
        for (let step = 0; step < count; step++) await scrubber.step();
      });
    return { scrubber, verified, steps };
  }

  const first = await open();
  expect(first.verified, 'nothing vouches for any table at first').toEqual(tables);
  await first.scrubber.afterClose();
  return { dir, level, tables, add, open, verifiedBy };
}

test('opening verifies what its budget allows, and the first steps verify each of the others once', async () => {
  const { tables, open } = await largeStore();
  const { verified, steps } = await open();
  const batches = [verified, await steps(1), await steps(1), await steps(1)];
  expect(batches.map(({ length }) => length)).toEqual([2, 3, 3, 2]);
  expect(batches.flat().sort()).toEqual(tables);
});

test('openings too short for any step take turns over all the tables', async () => {
  const { tables, open } = await largeStore();
  const all = [];
  for (let opening = 0; opening < 5; opening++) {
    const { scrubber, verified } = await open();
    all.push(...verified);
    await scrubber.afterClose();
  }
  expect(all.sort()).toEqual(tables);
});

test('tables whose files have changed are verified at once, beyond the budget', async () => {
  const { dir, tables, open } = await largeStore();
  const touched = tables.slice(3, 8);
  for (const name of touched) utimesSync(join(dir, name), 1, 1);
  const { verified } = await open();
  expect(verified).toEqual(expect.arrayContaining(touched));
  expect(verified).toHaveLength(touched.length + 2);
});

test('a flipped or deleted table keeps the store from opening, whichever it is', async () => {
  for (const at of [0, 5, 9]) {
    const { dir, tables, open } = await largeStore();
    flipBit(join(dir, tables[at]));
    await expect(open()).rejects.toThrow(`table ${tables[at]} holds a block`);
    rmSync(join(dir, tables[at]));
    await expect(open()).rejects.toMatchObject({ code: 'ENOENT' });
  }
});

test('the steps go round for good, and take in new tables', async () => {
  const { dir, add, open } = await largeStore();
  const { steps } = await open();
  await steps(3);
  await add('new');
  const tables = filesIn(dir, /\.ldb$/);
  expect(tables).toHaveLength(11);
  // A new table waits for the next survey, and then for its turn.
  const stepsMax = tables.length + BUDGETS.stepsBetweenSurveys;
  for (let pass = 0; pass < 3; pass++) expect([...new Set(await steps(stepsMax))]).toEqual(tables);
});

test('after a crash before the backlog is done, the next opening verifies everything', async () => {
  const { tables, open } = await largeStore();
  await (await open()).steps(2);
  expect((await open()).verified).toEqual(tables);
});

test('after a later crash, it verifies the tables written since, and its budget of the others', async () => {
  const { dir, add, open } = await largeStore();
  await (await open()).steps(3);
  await add('new');
  const { verified } = await open();
  expect(verified).toHaveLength(3);
  expect(verified).toContain(filesIn(dir, /\.ldb$/).at(-1));
});

test.for([
  ['lost', (path) => rmSync(path)],
  ['garbled', (path) => writeFileSync(path, noise('ledger', 500))],
])('a ledger that is %s vouches for nothing', async ([, harm]) => {
  const { dir, tables, open } = await largeStore();
  harm(join(dir, 'ringdex.tables'));
  expect((await open()).verified).toEqual(tables);
});

test('verifyAll verifies every table, with those written since the opening', async () => {
  const { dir, add, open, verifiedBy } = await largeStore();
  const { scrubber } = await open();
  await add('new');
  expect(await verifiedBy(() => scrubber.verifyAll())).toEqual(filesIn(dir, /\.ldb$/));
});

test('a step finds damage done since the opening, and then the ledger vouches for nothing', async () => {
  const { dir, tables, open } = await largeStore();
  const { scrubber, steps } = await open();
  await steps(3);
  flipBit(join(dir, tables[4]));
  await expect(steps(10)).rejects.toMatchObject({ kind: 'damaged' });
  await scrubber.afterClose();
  flipBit(join(dir, tables[4]));
  expect((await open()).verified).toEqual(tables);
});

test('tables that a compaction removes before their turn are not taken for lost ones', async () => {
  const { dir, level, tables, open } = await largeStore();
  const { steps } = await open();
  await addTable(
    level,
    ['key-', 'key-~'].map((key) => [key, noise(key, 10)]),
  );
  await level.compactRange('a', 'z');
  const compacted = filesIn(dir, /\.ldb$/);
  expect(compacted.filter((name) => tables.includes(name))).toEqual([]);
  expect(await steps(4)).toEqual(expect.arrayContaining(compacted));
});
