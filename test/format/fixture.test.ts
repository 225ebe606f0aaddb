import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { describe, expect, test, vi } from 'vitest';
import { decodeState, FORMAT_VERSION, formatOf } from '../../lib/metadata/format.js';
import { unseal } from '../../lib/object/sealed.js';
import { openOnDisk } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { expectEverything, expectJobsDone, fixtureOf, HINTED } from './contents.js';
import { contentsOf, copyOf, pairsIn } from './files.js';

const FORMATS = Array.from({ length: FORMAT_VERSION }, (_, at) => at + 1);

describe.each(FORMATS)('the committed cluster of format %i', (format) => {
  const FIXTURE = fixtureOf(format);

  test('is of that format', () => {
    expect(formatOf(readFileSync(join(FIXTURE, 'ringdex.control')))).toBe(format);
  });

  test('holds a tombstone, and hints that n2 lacks', async () => {
    const objectsOf = async (node) => (await pairsIn(join(FIXTURE, node))).filter(([key]) => key[0] === 'o');
    const others = (await Promise.all(['n1', 'n3', 'n4'].map(objectsOf))).flat();
    const [, tombstone] = others.find(([key]) => key.endsWith('peoplegone'));
    expect(unseal(Buffer.from(tombstone, 'latin1'))[2]).toEqual([]);
    expect(others.some(([key]) => key.includes('hinted') && key.charCodeAt(2) % 4 === 1)).toBe(true);
    expect((await objectsOf('n2')).filter(([key]) => key.includes('hinted'))).toEqual([]);
  });

  test('holds an expired object, which is reaped', async () => {
    const stored = (await Promise.all(['n1', 'n3', 'n4'].map((node) => pairsIn(join(FIXTURE, node))))).flat();
    expect(stored.some(([key]) => key[0] === 'x' && key.endsWith('leasesexpired'))).toBe(true);
    const dir = copyOf(FIXTURE);
    await vi.waitFor(async () => {
      const cluster = await openOnDisk({ dir });
      await cluster.settle();
      await cluster.close();
      const left = (await Promise.all(['n1', 'n2', 'n3', 'n4'].map((node) => pairsIn(join(dir, node))))).flat();
      const reapable = left.filter(([key]) => key[0] === 'x' && key.includes('leases')).map(([key]) => key.slice(-7));
      expect(reapable).toEqual(['lasting', 'lasting', 'lasting']);
    }, 40_000);
  });

  test('resumes its unfinished jobs, except the one that had a function', async () => {
    const saved = decodeState(readFileSync(join(FIXTURE, 'ringdex.control'))).jobs;
    expect(saved.map(({ changed }) => changed > 0 && changed < 12)).toEqual([true, true, true]);
    const cluster = await openOnDisk({ dir: copyOf(FIXTURE) });
    const jobs = Object.fromEntries(cluster.jobs().map((job) => [job.bucket, job]));
    await failure(jobs.abandoned.done, 'ABORTED', /interrupted/);
    expect(jobs.abandoned.progress().state).toBe('interrupted');
    expect(await jobs.counters.done).toEqual({ matched: 12, changed: 12 });
    await expectJobsDone(cluster);
  });

  test('keeps its unique terms taken, and frees the one given up', async () => {
    const users = (await openOnDisk({ dir: copyOf(FIXTURE) })).bucket('users');
    expect((await failure(users.put('eve', { email: 'bob@example.org' }), 'CONFLICT')).holder).toBe('bob');
    await users.put('eve', { email: 'old@example.org' });
    expect((await users.query({ index: 'email_bin', eq: 'old@example.org' })).keys).toEqual(['eve']);
  });

  test('opens with every object and index, before and after its hints are handed over', async () => {
    const cluster = await openOnDisk({ dir: copyOf(FIXTURE) });
    expect(cluster.status().nodes.map(({ state }) => state)).toEqual(['up', 'up', 'up', 'up']);
    await expectEverything(cluster);
    await cluster.settle();
    expect(cluster.status().behind).toEqual([]);
    await expectEverything(cluster);
    for (const n of HINTED) {
      const copies = await cluster.bucket('hinted').inspect(`h${n}`);
      expect(copies).toMatchObject([0, 1, 2].map(() => ({ primary: true, siblings: [{ value: n }] })));
    }
  });

  test.runIf(format >= 2)('answers from its indexes of fields, and keeps their unique values taken', async () => {
    const flights = (await openOnDisk({ dir: copyOf(FIXTURE) })).bucket('flights', { encoding: 'msgpack' });
    const latest = { where: { origin: 'OSL' }, sort: { date: -1 }, caseless: true, values: ['delay'] };
    expect((await flights.listIndexes()).map(({ state }) => state)).toEqual(['ready', 'ready']);
    expect(await flights.explain(latest)).toMatchObject({ drivingIndex: 'origin_1_date_-1', isCovered: true });
    expect((await flights.query(latest)).rows).toEqual([
      { key: 'late', value: { delay: 20 } },
      { key: 'early', value: { delay: -5 } },
      { key: 'other', value: { delay: 1.5 } },
    ]);
    expect((await flights.get('late')).value).toEqual({ origin: 'OSL', date: new Date(2000), delay: 20, code: 7n });
    expect((await failure(flights.put('again', { delay: 0, code: 7 }), 'CONFLICT')).holder).toBe('late');
  });

  test.runIf(format >= 2)('goes on with its feed from a stored cursor', async () => {
    const cluster = await openOnDisk({ dir: copyOf(FIXTURE) });
    await cluster.settle();
    const { value: since } = await cluster.bucket('cursors').get('news');
    const changes = [];
    for await (const change of cluster.bucket('news').changes({ since, values: true })) changes.push(change);
    expect(changes).toMatchObject([
      { key: 'timed', value: 3 },
      { key: 'withdrawn', deleted: true },
    ]);
  });

  test.runIf(format >= 2)('finishes a transaction that a crash cut short', async () => {
    const crashed = `${FIXTURE}-crashed`;
    const stored = await pairsIn(join(crashed, 'n1'));
    const valuesOf = (name) =>
      stored
        .filter(([key]) => key[0] === 'o' && key.endsWith(name))
        .map(([, record]) => String(unseal(Buffer.from(record, 'latin1'))[2][0][6]));
    expect(valuesOf('ledgerfrom')).toContain('7');
    expect(valuesOf('ledgerto')).not.toContain('3');
    const ledger = (await openOnDisk({ dir: copyOf(crashed) })).bucket('ledger');
    expect(await ledger.getMany(['from', 'to'])).toMatchObject([{ value: 7 }, { value: 3 }]);
  });

  test('takes a write that replaces a stored one', async () => {
    const people = (await openOnDisk({ dir: copyOf(FIXTURE) })).bucket('people');
    await people.put('moved', 'again');
    expect(await people.get('moved', { r: 'all' })).toMatchObject({ value: 'again', generation: 3 });
  });

  const edit = (change) => (path) => writeFileSync(path, change(readFileSync(path, 'utf8')));
  test.each([
    ['of a newer format', edit((text) => text.replace(/^ringdex \d+/, 'ringdex 30')), 'UNSUPPORTED', /version 30/],
    ['changed', edit((text) => text.replace('"n1"', '"n3"')), 'CORRUPT', /damaged/],
    ['cut short', edit((text) => text.slice(0, -1)), 'CORRUPT', /damaged/],
    ['empty', edit(() => ''), 'CORRUPT', /damaged/],
    ['missing', (path) => rmSync(path), 'CORRUPT', /missing/],
  ])('is refused untouched if its control file is %s, and no node has a copy', async (_name, damage, code, message) => {
    const dir = copyOf(FIXTURE);
    damage(join(dir, 'ringdex.control'));
    for (const node of ['n1', 'n2', 'n3', 'n4']) rmSync(join(dir, node, 'ringdex.metadata'), { force: true });
    const before = contentsOf(dir);
    await failure(openCluster({ dir }), code, message);
    expect(contentsOf(dir)).toEqual(before);
  });
});
