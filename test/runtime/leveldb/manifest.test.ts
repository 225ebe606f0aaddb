import { copyFileSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkLogs } from '../../../lib/runtime/leveldb/logs.js';
import { addTable, filesIn, manifestOf, noise, openLevel } from './stores.js';

const BLOCK_BYTES = 32_768;

/** The tables that LevelDB itself says it has, as names and sizes. */
function reportedBy(level) {
  const rows = level.getProperty('leveldb.sstables').matchAll(/^ (\d+):(\d+)\[/gm);
  return Array.from(rows, ([, number, size]) => [`${number.padStart(6, '0')}.ldb`, Number(size)]).sort();
}

const listedBy = (manifest) => Array.from(manifest.tables.values(), ({ name, size }) => [name, size]).sort();

/** A closed store with a table for each length of key. A manifest's record holds a table's first and last keys. */
async function storeWithKeys(lengths) {
  const { dir, level } = await openLevel();
  const path = join(dir, filesIn(dir, /^MANIFEST/)[0]);
  const ends = [];
  for (const [at, length] of lengths.entries()) {
    await addTable(level, [[`key-${at}`.padEnd(length, '.'), noise('value', 10)]]);
    ends.push(statSync(path).size);
  }
  const tables = reportedBy(level);
  await level.close();
  return { dir, path, ends, tables };
}

test('it follows an open store through flushes and compactions, and into the manifest of its next opening', async () => {
  const { dir, level } = await openLevel();
  const manifest = await manifestOf(dir);
  const seen = new Set();
  for (let round = 0; round < 9; round++) {
    await addTable(
      level,
      ['a', 'm', 'z'].map((key) => [key + round, noise(key + round, 500)]),
    );
    if (round % 3 === 2) await level.compactRange('a', '~');
    await manifest.refresh();
    expect(listedBy(manifest)).toEqual(reportedBy(level));
    expect([manifest.oldestLog]).toEqual(filesIn(dir, /\.log$/));
    for (const name of manifest.tables.keys()) seen.add(name);
  }
  expect(manifest.tables.size, 'compactions have removed tables').toBeLessThan(seen.size);
  await level.close();
  await level.open();
  await manifest.refresh();
  expect([manifest.name]).toEqual(filesIn(dir, /^MANIFEST/));
  expect(listedBy(manifest)).toEqual(reportedBy(level));
});

test('records that span two, three and more blocks are read whole', async () => {
  const lengths = [10, 9000, 9000, 40_000, 10, 64_000, 10];
  const { dir, ends, tables } = await storeWithKeys(lengths);
  const manifest = await manifestOf(dir);
  expect(listedBy(manifest)).toEqual(tables);
  expect(Array.from(manifest.tables.values(), ({ largest }) => largest.length - 8)).toEqual(lengths);
  expect(manifest.length).toBe(ends.at(-1));
});

test('a record may end too near the end of a block for another to begin', async () => {
  const { ends } = await storeWithKeys([16_000]);
  const rooms = [];
  // A key one byte longer makes the record two bytes longer.
  for (let room = 0; room <= 8; room += 2) {
    const length = 16_000 + Math.floor((BLOCK_BYTES - ends[0] - room) / 2);
    const store = await storeWithKeys([length, 10, 10]);
    rooms.push(BLOCK_BYTES - store.ends[0]);
    expect(listedBy(await manifestOf(store.dir))).toEqual(store.tables);
  }
  // A header takes seven bytes, so less room than that is padded.
  expect(rooms.filter((room) => room > 0 && room < 7).length).toBeGreaterThanOrEqual(3);
});

test('a record that is only partly written is left for the next refresh', async () => {
  const { dir, path, ends, tables } = await storeWithKeys([10, 40_000, 10]);
  const whole = readFileSync(path);
  const cuts = [ends[0], ends[0] + 3, ends[0] + 7, BLOCK_BYTES, BLOCK_BYTES + 9, ends[1] - 1];
  for (const cut of cuts) {
    writeFileSync(path, whole.subarray(0, cut));
    const manifest = await manifestOf(dir);
    expect(listedBy(manifest), `cut at ${cut}`).toEqual(tables.slice(0, 1));
    writeFileSync(path, whole);
    await manifest.refresh();
    expect(listedBy(manifest)).toEqual(tables);
  }
});

test('no flipped byte of a manifest passes both it and the check of the logs', async () => {
  const { dir, path } = await storeWithKeys([10, 10]);
  const whole = readFileSync(path);
  const check = async () => checkLogs(dir, await manifestOf(dir));
  await check();
  for (let at = 0; at < whole.length; at++) {
    writeFileSync(path, whole.with(at, whole[at] ^ (1 << (at % 8))));
    await expect(check(), `byte ${at}`).rejects.toMatchObject({ kind: 'damaged' });
  }
});

test.for([0, 1, 2])('block %i of a manifest, zeroed, does not just hide its records', async (block) => {
  const { dir, path } = await storeWithKeys([10, 9000, 9000, 9000, 9000, 9000, 9000, 10]);
  writeFileSync(path, readFileSync(path).fill(0, block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES));
  await expect(manifestOf(dir)).rejects.toMatchObject({ kind: 'damaged', message: expect.stringMatching(/gap/) });
});

test('zeros after the last record, as a power cut may leave, are no damage', async () => {
  const { dir, path, tables } = await storeWithKeys([10, 10]);
  writeFileSync(path, Buffer.alloc(40_000), { flag: 'a' });
  expect(listedBy(await manifestOf(dir))).toEqual(tables);
});

test.for(['', 'MANIFEST-000002', '../MANIFEST-000002\n'])('%j in CURRENT is damage', async (text) => {
  const { dir } = await storeWithKeys([10]);
  writeFileSync(join(dir, 'CURRENT'), text);
  await expect(manifestOf(dir)).rejects.toThrow('CURRENT does not name a manifest');
});

describe('the logs', () => {
  async function flushed() {
    const { dir, level } = await openLevel();
    await level.put('key', Buffer.from('old'));
    const old = join(dir, 'old');
    copyFileSync(join(dir, filesIn(dir, /\.log$/)[0]), old);
    await addTable(level, [['key', Buffer.from('new')]]);
    await level.put('other', Buffer.from('newer'));
    await level.close();
    const manifest = await manifestOf(dir);
    await checkLogs(dir, manifest);
    return { old, log: join(dir, manifest.oldestLog), check: () => checkLogs(dir, manifest) };
  }

  test('must include the one that the manifest names', async () => {
    const { log, check } = await flushed();
    rmSync(log);
    await expect(check()).rejects.toThrow(/log \d+\.log is missing/);
  });

  test('must be newer than the tables', async () => {
    const { old, log, check } = await flushed();
    copyFileSync(old, log);
    await expect(check()).rejects.toThrow('is older than the tables');
  });
});
