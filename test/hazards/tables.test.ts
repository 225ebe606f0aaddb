// LevelDB does not verify table checksums, and skips blocks that it cannot read.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { pairsIn, withLevel } from '../format/files.js';
import { openOnDisk } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { expectExact, FOUR_NODES, fileIn, itemsOf, ONE_NODE, rowsOf, written } from './scene.js';

/** Moves n1's data into one uncompressed table, and lets `damage` change its bytes. Returns the pairs it had. */
async function damageTable(dir, damage) {
  const store = join(dir, 'n1');
  const before = await pairsIn(store);
  await withLevel(store, () => {}, { compression: false });
  const path = fileIn(store, '.ldb');
  const table = readFileSync(path);
  damage(table);
  writeFileSync(path, table);
  return before;
}

/** Flips a bit in the last byte of each occurrence of `text`. */
const flip = (text) => (table) => {
  for (let at = table.indexOf(text); at >= 0; at = table.indexOf(text, at + 1)) table[at + text.length - 1] ^= 0x40;
};

/** The data blocks of an uncompressed table, from the index block that its footer points to. */
function blocksOf(table) {
  let at = table.length - 48;
  const varint = () => (table[at] < 128 ? table[at++] : table[at++] - 128 + 128 * varint());
  const [, , start, size] = [varint(), varint(), varint(), varint()];
  const blocks = [];
  at = start;
  while (blocks.length < table.readUInt32LE(start + size - 4)) {
    const [, keyLength] = [varint(), varint(), varint()];
    at += keyLength;
    const offset = varint();
    blocks.push({ offset, end: offset + varint() });
  }
  return blocks;
}

const FLIPS = [
  ['a value', ['value-00']],
  ['the row of an entry', ['\0key-00']],
];

describe.each(FLIPS)('a flipped bit in %s', (_name, texts) => {
  const items = itemsOf(60);

  async function damaged(shape) {
    const dir = await written(items, shape);
    const before = await damageTable(dir, (table) => texts.forEach((text) => flip(text)(table)));
    expect(await pairsIn(join(dir, 'n1')), 'LevelDB returns other data, and no error').not.toEqual(before);
    return openOnDisk({ dir, seed: 1 });
  }

  test('changes no answer while there are replicas', async () => {
    await expectExact(await damaged(FOUR_NODES), items);
  });

  test('keeps the only store shut', async () => {
    await failure(damaged(ONE_NODE), 'CORRUPT', /does not match its checksum/);
  });
});

const MOVING_FLIPS = [
  ['the index name in the key of an entry', ['\x01btag']],
  [
    'the key of an object',
    [0, 1, 2, 3, 4, 5, 6, 7].map((partition) => `${String.fromCharCode(partition)}\0\x07default\0\x01bkey`),
  ],
];

// These hide a record from its own checksum, so only the table's can show them.
describe.each(MOVING_FLIPS)('a flipped bit in %s', (_name, texts) => {
  const items = itemsOf(60);

  async function damaged(shape) {
    const dir = await written(items, shape);
    await damageTable(dir, (table) => texts.forEach((text) => flip(text)(table)));
    return dir;
  }

  test('changes no answer while there are replicas', async () => {
    await expectExact(await openOnDisk({ dir: await damaged(FOUR_NODES) }), items);
  });

  test('keeps the only store shut', async () => {
    await failure(openOnDisk({ dir: await damaged(ONE_NODE) }), 'CORRUPT', /does not match its checksum/);
  });
});

test('a table that the cluster itself wrote and closed is checked at the next open', async () => {
  const items = itemsOf(60);
  const dir = await written(items, FOUR_NODES);
  // Opening turns the log into a table.
  await (await openOnDisk({ dir })).close();
  const path = fileIn(join(dir, 'n1'), '.ldb');
  const table = readFileSync(path);
  table[100] ^= 1;
  writeFileSync(path, table);
  const cluster = await openOnDisk({ dir });
  const lost = await new Promise((resolve) => cluster.on('storeLost', resolve));
  expect(lost).toMatchObject({ node: 'n1', partitionsLost: [] });
  await expectExact(cluster, items);
});

describe('an unreadable block under a limited scan', () => {
  const items = itemsOf(600);
  const query = { index: 'tag_bin', limit: 300 };

  async function damaged(shape) {
    const dir = await written(items, shape);
    const before = await damageTable(dir, (table) => {
      const blocks = blocksOf(table).filter(({ offset, end }) => table.subarray(offset, end).includes('tag_bin\0\0'));
      // The byte after a block says how it is compressed.
      table[blocks[1].end] = 0x7f;
    });
    const entries = before.filter(([key]) => key.includes('tag_bin')).map(([key]) => key);
    const range = { gte: Buffer.from(entries[0], 'latin1'), limit: 400 };
    const found = await withLevel(join(dir, 'n1'), (level) => level.keys(range).all());
    expect(
      found.map((key) => key.toString('latin1')),
      'LevelDB skips it',
    ).not.toEqual(entries.slice(0, 400));
    return openOnDisk({ dir, seed: 1 });
  }

  test('changes no page while there are replicas', async () => {
    const cluster = await damaged(FOUR_NODES);
    const lost = [];
    cluster.on('storeLost', ({ node }) => lost.push(node));
    for (let planOffset = 0; planOffset < 8; planOffset++) {
      expect((await cluster.bucket('b').query({ ...query, planOffset })).rows).toEqual(rowsOf(items).slice(0, 300));
    }
    await cluster.settle();
    expect(lost).toEqual(['n1']);
  });

  test('keeps the only store shut', async () => {
    await failure(damaged(ONE_NODE), 'CORRUPT', /does not match its checksum/);
  });
});

test('a bad record in the only store fails with CORRUPT, and leaves the others readable', async () => {
  const cluster = await openOnDisk({ dir: await written(itemsOf(10), ONE_NODE) });
  const bucket = cluster.bucket('b');
  await cluster.faults.corrupt(bucket, 'key-0003', { node: 'n1', part: 'object' });
  await failure(bucket.get('key-0003'), 'CORRUPT');
  expect((await bucket.get('key-0004')).value).toBe('value-0004');
});
