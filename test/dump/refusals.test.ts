import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readLines, writeLine } from '../../lib/dump/lines.js';
import { tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { edited, fileOf, restored } from './scene.js';

const inUsers = { type: 'default', bucket: 'users' };
const user = (key, email) => ({
  kind: 'object',
  ...inUsers,
  key,
  generation: 1,
  siblings: [
    { value: { email }, contentType: 'application/json', lastModified: 1, entries: [['email_bin', email, 'yielded']] },
  ],
});
const DUMP = [
  { kind: 'ringdex-dump', version: 1, ringSize: 16, nodes: ['only'], nextSeqNo: 9 },
  { kind: 'type', type: 'wide', props: { nVal: 9 } },
  {
    kind: 'index',
    ...inUsers,
    name: 'email_bin',
    path: 'email',
    lookup: true,
    unique: true,
    resident: false,
    state: 'ready',
  },
  user('ann', 'ä@x'),
  user('bob', 'b@x'),
  { kind: 'end', lines: 5 },
].map(writeLine);

async function read(...chunks) {
  const lines = [];
  for await (const { line } of readLines(chunks)) lines.push(line);
  return lines;
}

test('a dump reads the same after a Windows shell, however it is cut into chunks', async () => {
  for (const encoding of ['utf8', 'utf16le']) {
    const bytes = Buffer.from(`\ufeff${DUMP.join('\r\n')}\r\n\r\n`, encoding);
    expect(await read(...Array.from(bytes, (byte) => Buffer.of(byte)))).toEqual(await read(fileOf(DUMP)));
  }
});

test('a dump that is cut off anywhere, or has any byte changed, is refused with its line', async () => {
  const bytes = fileOf(DUMP).subarray(0, -1);
  for (let at = 1; at < bytes.length; at++) {
    await failure(read(bytes.subarray(0, at)), 'CORRUPT', /^line \d of the dump/);
    const changed = Buffer.from(bytes);
    changed[at] ^= 1;
    const line = bytes.toString('latin1', 0, at).split('\n').length;
    await failure(read(changed), 'CORRUPT', `line ${line} of the dump`);
  }
});

test.each([
  ['empty', [], 'CORRUPT', /is empty/],
  ['something else', ['{"name":"ann"}'], 'CORRUPT', /line 1 .* not the first line of a dump/],
  ['newer', DUMP.with(0, '{"kind":"ringdex-dump","version":2}'), 'UNSUPPORTED', /line 1 .* version 2/],
  ['cut off', DUMP.slice(0, -1), 'CORRUPT', /line 5 .* cut off/],
  ['short of a line', DUMP.toSpliced(3, 1), 'CORRUPT', /line 5 .* 5 lines were written before it, but 4/],
  ['followed by another', [...DUMP, ...DUMP], 'CORRUPT', /line 7 .* after the line that ends/],
  ['repeating a key', DUMP.with(4, DUMP[3]), 'CORRUPT', /line 5 .* "ann" .* twice/],
  ['repeating a unique term', DUMP.with(4, writeLine(user('bob', 'ä@x'))), 'CONFLICT', /line [45] .* unique/],
  [
    'of an unknown type',
    DUMP.with(
      3,
      edited(DUMP[3], (line) => (line.type = 'x')),
    ),
    'CORRUPT',
    /line 4 .* unknown bucket type/,
  ],
  [
    'malformed',
    DUMP.with(
      3,
      edited(DUMP[3], (line) => (line.key = 7)),
    ),
    'CORRUPT',
    /line 4 .* key is malformed/,
  ],
])('a dump that is %s leaves nothing behind', async (_, lines, code, message) => {
  const parent = tempDir();
  await failure(restored(fileOf(lines), {}, join(parent, 'new')), code, message);
  expect(readdirSync(parent)).toEqual([]);
});

test('a restore refuses a ring that is too small, and a directory that is in use', async () => {
  const dir = tempDir();
  await failure(restored(fileOf(DUMP), { ringSize: 8 }, dir), 'INVALID_ARGUMENT', /"wide" has nVal 9, .* ring of 8/);
  await failure(restored(fileOf(DUMP), { ringSize: 12 }, dir), 'INVALID_ARGUMENT', /power of two/);
  writeFileSync(join(dir, 'notes'), '');
  await failure(restored(fileOf(DUMP), {}, dir), 'INVALID_ARGUMENT', /holds notes/);
  expect(readdirSync(dir)).toEqual(['notes']);
});
