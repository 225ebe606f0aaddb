import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { commandArgs, repoRoot } from '../support/processes.js';
import { jsonLines, ringdex } from './in-process.js';

const CODES = '\x1b]0;title\x07\x9b\u202e';
const DEEP = '['.repeat(20_000) + ']'.repeat(20_000);
const SMALL = { nodes: 1, nVal: 1, ringSize: 8, sync: false };
const dir = mkdtempSync(join(tmpdir(), 'ringdex-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

beforeAll(async () => {
  const cluster = await openCluster({ dir, ...SMALL });
  const users = cluster.bucket('users');
  await users.put('ann', { age: 41, city: 'Oslo' }, { indexes: { age_int: 41 }, meta: { by: 'me' } });
  await users.put('bob', { age: 17, city: 'Oslo', key: 'x'.repeat(50) }, { indexes: { age_int: 17 } });
  const mixed = (encoding) => cluster.bucket('mixed', { encoding });
  await mixed('buffer').put('big', Buffer.from('{\n  "id": 12345678901234567890\n}'), {
    contentType: 'application/json',
  });
  await mixed('buffer').put('broken', Buffer.from('{"a":'), { contentType: 'application/json' });
  await mixed('buffer').put('bytes', Buffer.of(255, 0));
  await mixed('msgpack').put('packed', { at: new Date(0), n: 2n ** 70n, raw: Buffer.of(1), nan: NaN });
  await mixed('utf8').put('text', '41');
  await mixed('json').put(Buffer.of(255), null);
  await cluster.bucket('deep', { encoding: 'buffer' }).put('k', Buffer.from(DEEP), { contentType: 'application/json' });
  await cluster.createBucketType('carts', { allowMult: true });
  await cluster.bucket('open', { type: 'carts' }).put('k', ['tea']);
  await cluster.bucket('open', { type: 'carts', encoding: 'utf8' }).put('k', 'jam');
  await cluster.bucket(CODES).put(CODES, { [CODES]: CODES }, { meta: { note: CODES } });
  await cluster.bucket(CODES, { encoding: 'utf8' }).put('text', CODES);
  const items = Array.from({ length: 2000 }, (_, at) => ({ key: `k${at}`, value: 'x'.repeat(1000) }));
  await cluster.bucket('long').putMany(items);
  await cluster.close();
});

const out = async (command, ...args) => {
  const { status, stdout, stderr } = await ringdex([command, dir, ...args]);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  return stdout;
};
const rows = async (command, ...args) => jsonLines(await out(command, ...args, '--json'));

describe.each(['opened', 'attached'])('%s', (how) => {
  beforeAll(async () => {
    if (how === 'opened') return undefined;
    const owner = await openCluster({ dir, share: true });
    return () => owner.close();
  });

  test('status and buckets', async () => {
    expect(await out('status')).toBe('node  state\nn1    up\n');
    expect((await rows('buckets', '--count')).map(Object.values)).toEqual(
      expect.arrayContaining([
        ['default', 'users', 2],
        ['default', CODES, 2],
        ['carts', 'open', 1],
      ]),
    );
    expect(await out('buckets', '--type', 'carts')).toBe('type   bucket\ncarts  open\n');
  });

  test('get', async () => {
    expect(await out('get', 'users', 'ann')).toBe('{\n  "age": 41,\n  "city": "Oslo"\n}\n');
    expect(await rows('get', 'users', 'ann')).toMatchObject([
      { key: 'ann', value: { age: 41 }, indexes: { age_int: [41] }, meta: { by: 'me' }, generation: 1 },
    ]);
    expect(await out('get', 'mixed', 'big')).toBe('{"id": 12345678901234567890}\n');
    expect(await out('get', 'mixed', '/w==', '--base64')).toBe('null\n');
    expect((await ringdex(['get', dir, 'mixed', 'bytes', '--raw'])).bytes).toEqual(Buffer.of(255, 0));
    expect(await ringdex(['get', dir, 'open', 'k', '--type', 'carts'])).toEqual({
      status: 0,
      stdout: '[\n  "tea"\n]\njam\n',
      stderr: 'ringdex: key "k" has 2 siblings, shown oldest first\n',
    });
    expect(await ringdex(['get', dir, 'users', 'eve', '--json'])).toMatchObject({ status: 1, stdout: '' });
  });

  test('query, count, aggregate and explain', async () => {
    const ann = { key: 'ann', value: { age: 41, city: 'Oslo' } };
    expect(await rows('query', 'users', '{"where":{"age":{"$gte":18}}}')).toEqual([ann]);
    expect(await rows('query', 'users', '{"limit":1}')).toEqual([ann]);
    expect(await rows('query', 'users', '{"index":"age_int","gte":18}')).toEqual([ann]);
    expect(await out('query', 'users', '{"index":"age_int","values":false}')).toBe('key  term\nbob  17\nann  41\n');
    expect(await out('query', 'users', '{"values":["age"]}')).toBe('key  age\nann  41\nbob  17\n');
    expect(await out('query', 'users', '--count', '--json')).toBe('2\n');
    const aggregate = '{"groupBy":["city"],"compute":{"age":{"$avg":"age"}}}';
    expect(await rows('query', 'users', aggregate)).toEqual([{ group: { city: 'Oslo' }, age: 29 }]);
    expect(await out('query', 'users', aggregate)).toBe('city  age\nOslo  29\n');
    expect(await out('query', 'users', '{"index":"age_int"}', '--explain')).toMatch(/^route: index\nindex: age_int\n/);
  });

  test('every kind of value is listed', async () => {
    const packed = {
      at: { $date: '1970-01-01T00:00:00.000Z' },
      n: { $bigint: String(2n ** 70n) },
      raw: { $base64: 'AQ==' },
      nan: { $number: 'NaN' },
    };
    const listed = await out('query', 'mixed', '--json');
    expect(listed).toContain('12345678901234567890');
    expect(jsonLines(listed).slice(1)).toEqual([
      { key: 'broken', value: '{"a":' },
      { key: 'bytes', value: { $base64: '/wA=' } },
      { key: 'packed', value: packed },
      { key: 'text', value: '41' },
      { key: { $base64: '/w==' }, value: null },
    ]);
    expect(await out('query', 'mixed')).toMatch(/12345678901234567890[^]*"41"/);
    expect(await rows('query', 'mixed', JSON.stringify({ where: { at: packed.at } }))).toEqual([
      { key: 'packed', value: packed },
    ]);
    expect(await rows('query', 'mixed', '{"filter":{"key":{"$in":["broken","bytes"]}}}')).toEqual(
      jsonLines(listed).slice(1, 3),
    );
    for (const query of ['{}', '{"filter":{"key":"k"},"metadata":true}']) {
      expect(await rows('query', 'open', query, '--type', 'carts')).toMatchObject([
        { key: 'k', siblings: [{ value: ['tea'] }, { value: 'jam', contentType: 'text/plain' }] },
      ]);
    }
  });

  test('backup and copy', async () => {
    const [backup, copy] = [join(tempDir(), 'backup'), tempDir()];
    expect(await out('backup', backup)).toMatch(/^backed up [\d.]+ MiB to /);
    expect((await ringdex(['query', backup, 'users', '--count'])).stdout).toBe('2\n');
    expect((await ringdex(['backup', dir, backup])).status).toBe(2);
    await (await openCluster({ dir: copy, ...SMALL })).close();
    expect(await out('copy', copy, '--bucket', 'users')).toBe('users: 2 copied, 0 unchanged\n');
  });
});

test('a value that is too deeply nested to be written again is shown as it is stored', async () => {
  expect(await out('query', 'deep', '{"filter":{"key":"k"}}')).toBe(`key  value\nk    ${DEEP}\n`);
});

test('a table is cut to a terminal, which is told so, and is whole in a pipe', async () => {
  expect(await ringdex(['query', dir, 'users'], { columns: 30 })).toEqual({
    status: 0,
    stdout: 'key  age  city  value.key\nann  41   Oslo\nbob  17   Oslo  xxxxxxxxxxxxx…\n(cut; --json shows all)\n',
    stderr: '',
  });
  expect(await out('query', 'users')).toContain('x'.repeat(50));
});

test.each([
  ['buckets'],
  ['query', CODES],
  ['query', CODES, '--json'],
  ['get', CODES, CODES],
  ['get', CODES, CODES, '--json'],
  ['get', CODES, 'text'],
  ['get', 'users', CODES],
  ['query', CODES, JSON.stringify({ where: { [CODES]: 1 } }), '--explain'],
  ['query', CODES, CODES],
])('stored text sends no control code, case %#', async (command, ...args) => {
  const { stdout, stderr } = await ringdex([command, dir, ...args], { columns: 200 });
  expect(stdout + stderr).toContain('\\u009b\\u202e');
  expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
});

test.each([
  [['query', dir, 'users', '{"age":41}'], 'age'],
  [['query', dir, 'users', '{"index":"age"}'], 'age'],
  [['query', dir, 'users', '[]'], 'JSON object'],
  [['query', dir, 'users', '--type', 'nope'], 'nope'],
  [['get', dir, 'users', '!', '--base64'], 'base64'],
  [['get', dir, 'users', 'ann', '--raw'], 'control codes'],
])('bad usage has status 2, case %#', async (args, cause) => {
  const ended = await ringdex(args, { columns: 80 });
  expect(ended).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(cause) });
});

test('where there is no cluster, no command makes one, or any file', async () => {
  const root = tempDir();
  mkdirSync(join(root, 'empty'));
  mkdirSync(join(root, 'locked', 'ringdex.lock'), { recursive: true });
  writeFileSync(join(root, 'ringdex.ts'), '');
  const before = readdirSync(root, { recursive: true });
  const commands = [
    ['status'],
    ['buckets'],
    ['check'],
    ['get', 'b', 'k'],
    ['query', 'b'],
    ['backup', join(root, 'to')],
  ];
  for (const place of ['missing', 'empty', 'locked', 'ringdex.ts', '.']) {
    for (const [command, ...args] of commands) {
      const ended = await ringdex([command, join(root, place), ...args]);
      expect(ended).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining('there is no cluster') });
    }
  }
  expect(readdirSync(root, { recursive: true })).toEqual(before);
});

test('an owner that does not share is named, with the option that would', async () => {
  await openOnDisk({ dir });
  const { status, stderr } = await ringdex(['status', dir]);
  expect(status).toBe(3);
  expect(stderr).toMatch(new RegExp(`${process.pid}|this process`));
  expect(stderr).toContain('share');
});

test.each([
  ['the reader leaves', (child) => child.stdout.destroy(), [0, null]],
  ['SIGINT comes while the reader stalls', (child) => child.kill('SIGINT'), [null, 'SIGINT']],
])('a listing ends quietly when %s', async (_, interrupt, ending) => {
  const child = spawn(process.execPath, commandArgs('query', dir, 'long', '--json'), { cwd: repoRoot });
  onTestFinished(() => void child.kill('SIGKILL'));
  let stderr = '';
  child.stderr.on('data', (text) => (stderr += text));
  await once(child.stdout, 'readable');
  interrupt(child);
  expect(await once(child, 'exit')).toEqual(ending);
  expect(stderr).toBe('');
  expect(await out('query', 'long', '--count')).toBe('2000\n');
});
