import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { openCluster } from 'ringdex';
import { afterAll, describe, expect, test } from 'vitest';
import { fixtureOf } from '../format/contents.js';
import { contentsOf, copyOf, pairsIn, withLevel } from '../format/files.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { nextEvent, nothingRepaired, statesOf } from '../support/healing.js';
import { block, unblock } from './blocking.js';
import { FURNISHED, furnish, furnishingsOf } from './furnishings.js';
import { otherProcess } from './other-process.js';
import { expectExact, FOUR_NODES, itemsOf, written } from './scene.js';

const NODES = ['n1', 'n2', 'n3', 'n4'];
const ALL_UP = { n1: 'up', n2: 'up', n3: 'up', n4: 'up' };
const items = itemsOf(16);
const changed = items.map((item) => ({ ...item, value: 'changed' }));
const storesLost = (cluster) => cluster.metrics().counters.storesLost;

/** Each directory under `root` stands for one disk. */
const placesIn = (root, nodes = NODES) => ({
  dir: join(root, 'main'),
  nodeDirs: Object.fromEntries(nodes.map((node) => [node, join(root, node)])),
});

const templates = mkdtempSync(join(tmpdir(), 'ringdex-'));
afterAll(() => rmSync(templates, { recursive: true, force: true }));

/** The places of a closed cluster that holds the items. Each kind of cluster is written once, and then copied. */
async function spread(nodes = NODES, options = {}) {
  const template = join(templates, [...nodes, ...Object.entries(options).flat()].join('-'));
  if (!existsSync(template)) await written(items, { ...FOUR_NODES, ...placesIn(template, nodes), ...options });
  return placesIn(copyOf(template), nodes);
}

const withDirs = (places, more) => ({ ...places, nodeDirs: { ...places.nodeDirs, ...more } });

/** Takes a disk away, and returns what mounts it again. Unless `isMissing`, an empty mount point stays. */
function unmount(path, isMissing = false) {
  renameSync(path, `${path}-away`);
  if (!isMissing) mkdirSync(path);
  return () => {
    rmSync(path, { recursive: true, force: true });
    renameSync(`${path}-away`, path);
  };
}

async function expectWhole(cluster, expected) {
  await cluster.settle();
  expect(cluster.status()).toMatchObject({ behind: [], transfers: [] });
  expect(await cluster.repair()).toEqual(nothingRepaired);
  await expectExact(cluster, expected);
}

describe('losing any one disk', () => {
  async function expectEachSurvived(source, nodes) {
    for (const disk of ['main', ...nodes]) {
      const root = copyOf(source);
      rmSync(join(root, disk), { recursive: true });
      const cluster = await openOnDisk(placesIn(root, nodes));
      expect(await furnishingsOf(cluster), disk).toEqual(FURNISHED);
      if (disk === 'main') expect(storesLost(cluster)).toBe(NODES.length - nodes.length);
      else await cluster.start(disk, { newDisk: true });
      await cluster.settle();
      expect(statesOf(cluster), disk).toEqual(ALL_UP);
      expect(cluster.status().behind, disk).toEqual([]);
      expect(await furnishingsOf(cluster), disk).toEqual(FURNISHED);
      await cluster.close();
    }
  }

  test('loses nothing after a close, with one node on the disk of dir', async () => {
    const [root, nodes] = [tempDir(), NODES.slice(1)];
    const cluster = await openOnDisk({ ...FOUR_NODES, ...placesIn(root, nodes) });
    await furnish(cluster);
    await cluster.close();
    expect(readdirSync(join(root, 'main')).sort()).toEqual(['n1', 'ringdex.control', 'ringdex.lock']);
    await expectEachSurvived(root, nodes);
  });

  test('loses nothing after a SIGKILL', async () => {
    const [root, other] = [tempDir(), otherProcess()];
    expect(await other.call('open', { ...FOUR_NODES, ...placesIn(root) })).toBe('opened');
    expect(await other.call('furnish')).toBeUndefined();
    await other.kill();
    await expectEachSurvived(root, NODES);
  });
});

describe.each([
  ['missing', true],
  ['empty', false],
])('a mount that is %s', (_name, isMissing) => {
  const expectNothingAt = (path) => expect(existsSync(path) && readdirSync(path)).toEqual(isMissing ? false : []);

  async function expectDownThenBack(cluster, path, mount) {
    expect(statesOf(cluster)).toEqual({ ...ALL_UP, n2: 'stopped' });
    expect(cluster.status().warnings).toEqual([expect.stringContaining(path)]);
    await cluster.bucket('b').putMany(changed);
    await cluster.bucket('b').setProps({ r: 2 });
    await failure(cluster.start('n2'), 'IO_ERROR', /n2 cannot start.*mount its disk/);
    await expectExact(cluster, changed);
    expectNothingAt(path);

    mount();
    await cluster.start('n2');
    await expectWhole(cluster, changed);
    expect([storesLost(cluster), cluster.status().warnings]).toEqual([0, []]);
  }

  test('at open is a node that is down, and that catches up once it is back', async () => {
    const places = await spread();
    const mount = unmount(places.nodeDirs.n2, isMissing);
    await (await openOnDisk(places)).close();
    await expectDownThenBack(await openOnDisk(places), places.nodeDirs.n2, mount);
  });

  test('at start() is a node that is down', async () => {
    const places = await spread();
    const cluster = await openOnDisk(places);
    await cluster.stop('n2');
    const mount = unmount(places.nodeDirs.n2, isMissing);
    await failure(cluster.start('n2'), 'IO_ERROR');
    await expectDownThenBack(cluster, places.nodeDirs.n2, mount);
  });

  test('while its node runs takes the node down', async () => {
    const places = await spread();
    const cluster = await openOnDisk(places);
    await cluster.settle();
    const mount = unmount(places.nodeDirs.n2, isMissing);
    await cluster.bucket('b').setProps({ r: 1 });
    await expect.poll(() => statesOf(cluster).n2, { timeout: 30_000 }).toBe('stopped');
    await cluster.bucket('b').resetProps();
    await expectDownThenBack(cluster, places.nodeDirs.n2, mount);
  });
});

describe('a mount that is missing', () => {
  test('stays so although the store wrote a file there before its node went down', async () => {
    const places = await spread();
    unmount(places.nodeDirs.n2);
    for (const name of ['000007.log', 'ringdex.filter']) writeFileSync(join(places.nodeDirs.n2, name), 'late');
    const before = contentsOf(places.nodeDirs.n2);
    expect(statesOf(await openOnDisk(places)).n2).toBe('stopped');
    expect(contentsOf(places.nodeDirs.n2)).toEqual(before);
  });

  test('for every node fails the open with IO_ERROR, and the cluster opens once they are back', async () => {
    const places = await spread();
    const mounts = NODES.map((node) => unmount(places.nodeDirs[node]));
    await failure(openCluster(places), 'IO_ERROR', places.nodeDirs.n1);
    for (const mount of mounts) mount();
    const cluster = await openOnDisk(places);
    await expectExact(cluster, items);
    expect(storesLost(cluster)).toBe(0);
  });
});

describe('start with newDisk', () => {
  test('leaves a sound store as it is', async () => {
    const cluster = await openOnDisk(await spread());
    await cluster.stop('n2');
    await cluster.start('n2', { newDisk: true });
    expect([statesOf(cluster), storesLost(cluster)]).toEqual([ALL_UP, 0]);
  });

  test('rebuilds the store, after which the old disk is not trusted', async () => {
    const places = await spread();
    const mountOld = unmount(places.nodeDirs.n2);
    const first = await openOnDisk(places);
    const lost = nextEvent(first, 'storeLost');
    await first.start('n2', { newDisk: true });
    expect(await lost).toMatchObject({ node: 'n2', partitionsLost: [] });
    await first.bucket('b').putMany(changed);
    await expectWhole(first, changed);
    await first.close();

    mountOld();
    const second = await openOnDisk(places);
    await expectWhole(second, changed);
    expect(storesLost(second)).toBe(1);
  });

  test('is refused if the missing store holds the last copy of something', async () => {
    const places = await spread(NODES, { nVal: 1 });
    const mount = unmount(places.nodeDirs.n2);
    const cluster = await openOnDisk(places);
    const { partitions } = await failure(cluster.start('n2', { newDisk: true }), 'COVERAGE_INCOMPLETE', /last/);
    expect([partitions.length, readdirSync(places.nodeDirs.n2)]).toEqual([2, []]);
    mount();
    await cluster.start('n2');
    await expectExact(cluster, items);
  });

  test('changes nothing, and nor does a join, while the control file cannot be written', async () => {
    const places = withDirs(await spread(), { n5: join(tempDir(), 'n5') });
    const mount = unmount(places.nodeDirs.n2);
    const cluster = await openOnDisk(places);
    await block(join(places.dir, 'ringdex.control'));
    await failure(cluster.start('n2', { newDisk: true }), 'QUORUM_UNMET', /control file/);
    await failure(cluster.join('n5'), 'QUORUM_UNMET', /control file/);
    unblock(join(places.dir, 'ringdex.control'));
    expect([readdirSync(places.nodeDirs.n2), existsSync(places.nodeDirs.n5)]).toEqual([[], false]);
    mount();
    await cluster.start('n2');
    expect([statesOf(cluster), storesLost(cluster)]).toEqual([ALL_UP, 0]);
  });
});

describe('changes of members', () => {
  const USER_FILES = ['notes.txt', 'ringdex.tar.gz', 'ringdex.backup/n1/CURRENT'];
  const hasStore = (path) => existsSync(join(path, 'CURRENT'));

  function leaveUserFiles(path) {
    mkdirSync(join(path, 'ringdex.backup', 'n1'), { recursive: true });
    for (const name of USER_FILES) writeFileSync(join(path, name), 'mine');
  }

  const userFilesIn = (path) => USER_FILES.filter((name) => existsSync(join(path, name)));

  test('join builds its store in the named directory, which a dry run does not create', async () => {
    const places = withDirs(await spread(), { n5: join(tempDir(), 'disk', 'n5') });
    const first = await openOnDisk(places);
    expect(first.status().warnings).toEqual(['nodeDirs names n5, which is not a node of this cluster']);
    await first.join('n5', { dryRun: true });
    expect(existsSync(places.nodeDirs.n5)).toBe(false);
    await first.join('n5');
    await expectWhole(first, items);
    await first.close();
    expect([hasStore(places.nodeDirs.n5), existsSync(join(places.dir, 'n5'))]).toEqual([true, false]);
    expect(statesOf(await openOnDisk(places))).toEqual({ ...ALL_UP, n5: 'up' });
  });

  test.each([
    ['leave', (cluster) => cluster.leave('n2')],
    ['replace', (cluster) => cluster.replace('n2', 'n5')],
    ['remove', (cluster) => cluster.remove('n2')],
  ])("%s deletes the node's store, and neither its directory nor a user's files", async (_name, change) => {
    const places = withDirs(await spread(), { n5: tempDir() });
    leaveUserFiles(places.nodeDirs.n2);
    const cluster = await openOnDisk(places);
    await change(cluster);
    await expectWhole(cluster, items);
    expect(statesOf(cluster).n2).toBeUndefined();
    expect(userFilesIn(places.nodeDirs.n2)).toEqual(USER_FILES);
    const left = readdirSync(places.nodeDirs.n2).sort();
    expect(left).toEqual(['notes.txt', 'ringdex.backup', 'ringdex.node-lock', 'ringdex.tar.gz']);
  });

  test("a store that is rebuilt leaves a user's files alone", async () => {
    const places = await spread();
    leaveUserFiles(places.nodeDirs.n2);
    rmSync(join(places.nodeDirs.n2, 'CURRENT'));
    const cluster = await openOnDisk(places);
    await expectWhole(cluster, items);
    expect([storesLost(cluster), userFilesIn(places.nodeDirs.n2)]).toEqual([1, USER_FILES]);
  });

  test('a node is removed while its mount is missing, and its disk can then serve a node of another name', async () => {
    const places = await spread();
    const { n2, ...others } = places.nodeDirs;
    const mount = unmount(n2);
    const first = await openOnDisk(places);
    await first.remove('n2');
    await expectWhole(first, items);
    await first.close();
    expect(readdirSync(n2)).toEqual([]);

    mount();
    const second = await openOnDisk({ ...places, nodeDirs: { ...others, n5: n2 } });
    expect((await second.join('n5')).warnings).not.toContainEqual(expect.stringContaining('could not start'));
    await expectWhole(second, items);
  });

  test.each(['notes.txt', '20260101.log', 'LOG'])(
    'a directory that holds %s is refused for a new store',
    async (name) => {
      const mine = tempDir();
      writeFileSync(join(mine, name), 'mine');
      const before = contentsOf(mine);
      await failure(openCluster({ dir: tempDir(), nodeDirs: { n1: mine } }), 'INVALID_ARGUMENT', name);
      const cluster = await openOnDisk({ ...FOUR_NODES, nodeDirs: { n5: mine } });
      await failure(cluster.join('n5'), 'INVALID_ARGUMENT', name);
      expect([statesOf(cluster), contentsOf(mine)]).toEqual([ALL_UP, before]);
    },
  );
});

describe('paths', () => {
  /** The named nodes are down, nothing in `untouched` changes, and the right paths then give the whole cluster back. */
  async function expectOnlyDown(places, wrong, down, cause, untouched) {
    const before = untouched.map(contentsOf);
    const first = await openOnDisk(wrong);
    expect(NODES.filter((node) => statesOf(first)[node] !== 'up')).toEqual(down);
    expect(first.status().warnings).toEqual(expect.arrayContaining([expect.stringMatching(cause)]));
    await expectExact(first, items);
    await first.close();
    expect(untouched.map(contentsOf)).toEqual(before);
    const second = await openOnDisk(places);
    expect([statesOf(second), storesLost(second)]).toEqual([ALL_UP, 0]);
    await second.close();
  }

  test('one that is forgotten is a node that is down, and gets no store in dir', async () => {
    const places = await spread(['n2']);
    await expectOnlyDown(places, { dir: places.dir }, ['n2'], /nodeDirs does not say where/, [places.nodeDirs.n2]);
    expect(existsSync(join(places.dir, 'n2'))).toBe(false);
  });

  test('two that are swapped are two nodes that are down, and both stores are kept', async () => {
    const places = await spread();
    const { n1, n2 } = places.nodeDirs;
    const swapped = withDirs(places, { n1: n2, n2: n1 });
    await expectOnlyDown(places, swapped, ['n1', 'n2'], /n1 is down.*holds the store of n2/, [n1, n2]);
  });

  test("a new node is refused a member's directory", async () => {
    const places = await spread(['n2']);
    const cluster = await openOnDisk({ dir: places.dir, nodeDirs: { n5: places.nodeDirs.n2 } });
    await failure(cluster.join('n5'), 'INVALID_ARGUMENT', /holds the store of n2/);
  });

  test("one that holds another cluster's store is a node that is down, even with newDisk", async () => {
    const [places, { nodeDirs: theirs }] = [await spread(), await spread(NODES, { seed: 2 })];
    const wrong = withDirs(places, { n2: theirs.n2 });
    await expectOnlyDown(places, wrong, ['n2'], /another cluster/, [theirs.n2]);
    const before = contentsOf(theirs.n2);
    const cluster = await openOnDisk(wrong);
    await failure(cluster.start('n2', { newDisk: true }), 'INVALID_ARGUMENT', /another cluster/);
    await cluster.remove('n2');
    expect(contentsOf(theirs.n2)).toEqual(before);
  });

  test("one that holds another program's LevelDB is a node that is down, and is refused for a new cluster", async () => {
    const [places, theirs] = [await spread(), tempDir()];
    await withLevel(theirs, (level) => level.put(Buffer.from('k'), Buffer.from('mine')));
    await expectOnlyDown(places, withDirs(places, { n2: theirs }), ['n2'], /n2 is down/, [theirs]);
    await failure(openCluster({ dir: tempDir(), nodeDirs: { n1: theirs } }), 'INVALID_ARGUMENT', theirs);
  });

  test("one that holds a store of format 1, which may be anyone's, has it set aside and not deleted", async () => {
    const [places, theirs] = [await spread(), copyOf(join(fixtureOf(1), 'n1'))];
    const before = await pairsIn(theirs);
    await expectWhole(await openOnDisk(withDirs(places, { n2: theirs })), items);
    const kept = readdirSync(theirs).filter((name) => name.startsWith('ringdex.kept-'));
    expect(await Promise.all(kept.map((name) => pairsIn(join(theirs, name))))).toEqual([before]);
  });

  test('a store moves to nodeDirs and back, and is refused while it is in both places', async () => {
    const [dir, n2] = [await written(items, FOUR_NODES), join(tempDir(), 'n2')];
    await failure(openCluster({ dir, nodeDirs: { n2 } }), 'INVALID_ARGUMENT', /move that store/);
    for (const [from, to, nodeDirs] of [
      [join(dir, 'n2'), n2, { n2 }],
      [n2, join(dir, 'n2'), undefined],
    ]) {
      renameSync(from, to);
      const cluster = await openOnDisk({ dir, nodeDirs });
      expect([statesOf(cluster), storesLost(cluster)]).toEqual([ALL_UP, 0]);
      await cluster.close();
    }
  });

  test('a relative one and a link reach the same store', async () => {
    const [places, link] = [await spread(), join(tempDir(), 'link')];
    symlinkSync(places.nodeDirs.n2, link);
    const cluster = await openOnDisk(withDirs(places, { n1: relative('.', places.nodeDirs.n1), n2: link }));
    expect([statesOf(cluster), storesLost(cluster)]).toEqual([ALL_UP, 0]);
  });

  test.each([
    ['the same for two nodes', { n1: 'a', n2: 'a/.' }, /overlap/],
    ['one inside another', { n1: 'a', n2: 'a/b' }, /overlap/],
    ['the same through a link', { n1: 'link/a', n2: 'a' }, /overlap/],
    ['dir itself', { n1: 'main' }, /inside/],
    ['above dir', { n1: '.' }, /inside/],
    ["at another node's place in dir", { n1: 'main/n2' }, /inside/],
    ['for a bad node name', { '../n1': 'a' }, /node name/],
  ])('those that are %s are refused, and nothing is created', async (_name, given, message) => {
    const root = tempDir();
    symlinkSync(root, join(root, 'link'));
    const nodeDirs = Object.fromEntries(Object.entries(given).map(([node, path]) => [node, `${root}/${path}`]));
    await failure(openCluster({ dir: join(root, 'main'), nodeDirs }), 'INVALID_ARGUMENT', message);
    expect(readdirSync(root)).toEqual(['link']);
  });

  test.each([[['a']], ['a'], [null], [{ n1: '' }], [{ n1: 1 }], [new Map([['n1', 'a']])]])(
    'nodeDirs of %j is refused',
    async (nodeDirs) => {
      await failure(openCluster({ dir: tempDir(), nodeDirs }), 'INVALID_ARGUMENT', /nodeDirs/);
    },
  );

  test('are refused for a cluster in memory, and if one is a file', async () => {
    const file = join(tempDir(), 'file');
    writeFileSync(file, 'mine');
    await failure(openCluster({ memory: true, nodeDirs: { n1: tempDir() } }), 'INVALID_ARGUMENT', /needs dir/);
    await failure(openCluster({ dir: tempDir(), nodeDirs: { n1: file } }), 'INVALID_ARGUMENT', file);
  });
});

describe('a second dir with the same nodeDirs', () => {
  test('is LOCKED while the first is open, and harms nothing', async () => {
    const places = await spread(['n2']);
    const first = await openOnDisk(places);
    await failure(openCluster({ ...places, dir: tempDir(), acceptLoss: true }), 'LOCKED', places.nodeDirs.n2);
    await first.bucket('b').putMany(changed);
    await expectWhole(first, changed);
    expect(storesLost(first)).toBe(0);
  });

  test('that holds another cluster opens as that one, and leaves the stores alone', async () => {
    const [places, theirs] = [await spread(NODES.slice(1)), await spread(NODES.slice(1), { seed: 2 })];
    await written(changed, theirs);
    const before = Object.values(places.nodeDirs).map(contentsOf);
    const cluster = await openOnDisk({ dir: theirs.dir, nodeDirs: places.nodeDirs });
    expect(statesOf(cluster)).toEqual({ n1: 'up', n2: 'stopped', n3: 'stopped', n4: 'stopped' });
    const { key } = items.find((item) => cluster.bucket('b').preflist(item.key)[0].node === 'n1');
    expect((await cluster.bucket('b').get(key)).value).toBe('changed');
    await cluster.close();
    expect(Object.values(places.nodeDirs).map(contentsOf)).toEqual(before);
  });

  test('that is empty takes the cluster over, after which the control file of the first is outdated', async () => {
    const places = await spread();
    await written(changed, { ...places, dir: tempDir() });
    const cluster = await openOnDisk(places);
    expect(await nextEvent(cluster, 'metadataRecovered')).toEqual({ controlFile: 'outdated' });
    await expectExact(cluster, changed);
  });
});
