import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { TableVerifier } from '../../../lib/runtime/leveldb/table.js';
import { addTable, flipBit, manifestOf, noise, openLevel } from './stores.js';

const MiB = 1 << 20;
const DAMAGED = { kind: 'damaged' };

/** A closed store with one table for each list of pairs. Every table passes. */
async function tablesOf(lists, options = {}) {
  const { dir, level } = await openLevel({ writeBufferSize: 32 * MiB, ...options });
  for (const pairs of lists) await addTable(level, pairs);
  await level.close();
  const verifier = new TableVerifier();
  const tables = Array.from((await manifestOf(dir)).tables.values(), (table) => ({
    path: join(dir, table.name),
    size: table.size,
    verify: () => verifier.verify(dir, table),
  }));
  expect(tables).toHaveLength(lists.length);
  for (const { verify } of tables) await verify();
  return tables;
}

/** Where the zeros begin that pad a footer's four varints. LevelDB does not read them. */
function paddingOf(bytes) {
  let at = bytes.length - 48;
  for (let varints = 0; varints < 4; at++) if (bytes[at] < 128) varints++;
  return at;
}

test.for([true, false])('a flip in any byte that LevelDB reads is found, with compression %s', async (compression) => {
  const pairs = Array.from({ length: 14 }, (_, n) => [`key-${n + 10}`, Buffer.from('value '.repeat(15))]);
  const [{ path, verify }] = await tablesOf([pairs], { compression, blockSize: 1024 });
  const whole = readFileSync(path);
  const missed = [];
  for (let at = 0; at < whole.length; at++) {
    writeFileSync(path, whole.with(at, whole[at] ^ (1 << (at % 7))), { flag: 'r+' });
    const kind = await verify().catch((error) => error.kind ?? error.stack);
    if (kind !== 'damaged') missed.push([at, kind]);
  }
  const padding = Array.from({ length: whole.length - 8 - paddingOf(whole) }, (_, n) => paddingOf(whole) + n);
  expect(missed).toEqual(padding.map((at) => [at, undefined]));
});

test.for([
  ['values larger than the buffer', Array.from({ length: 3 }, (_, n) => [`key-${n}`, noise(`${n}`, (n + 1) * MiB)])],
  ['many blocks, in several buffers', Array.from({ length: 1200 }, (_, n) => [`key-${n}`, noise(`${n}`, 3000)])],
  ['one large value that compresses', [['key', Buffer.alloc(5 * MiB, 'ab')]]],
])('a table of %s passes, and fails with a flip anywhere', async ([, pairs]) => {
  const [{ path, size, verify }] = await tablesOf([pairs]);
  for (const at of [0, ...[0.2, 0.45, 0.7, 0.95].map((share) => Math.floor(size * share)), size - 60]) {
    flipBit(path, at);
    await expect(verify(), `byte ${at}`).rejects.toMatchObject(DAMAGED);
    flipBit(path, at);
  }
  await verify();
});

test('a table that is cut, emptied, lengthened or zeroed fails', async () => {
  const [{ path, verify }] = await tablesOf([[['key', noise('value', 10_000)]]]);
  const whole = readFileSync(path);
  const zeroed = (from, to) => Buffer.from(whole).fill(0, from, to);
  const harmed = [whole.subarray(0, -1), Buffer.alloc(0), Buffer.concat([whole, whole])];
  for (const bytes of [...harmed, zeroed(0), zeroed(0, 4096), zeroed(whole.length - 48, whole.length - 8)]) {
    writeFileSync(path, bytes);
    await expect(verify()).rejects.toMatchObject(DAMAGED);
  }
});

test("an intact table in another's place fails, although their sizes are equal", async () => {
  const [one, other] = await tablesOf([[['one', noise('1', 99)]], [['two', noise('2', 99)]]], { compression: false });
  expect(one.size).toBe(other.size);
  copyFileSync(other.path, one.path);
  await expect(one.verify()).rejects.toThrow('is not the table that the manifest describes');
});
