// Harms and opens copies of clusters, one after another. It prints a line before it opens each, and another after.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { harmOneNode } from './harms.js';
import { rngOf, KEYS, objectAt, SETTINGS } from './model.js';

const { dir, cases, bases } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const print = (line) => writeSync(1, `${JSON.stringify(line)}\n`);

/** Four offsets in a row make every plan, because the ring's owners repeat after four. */
async function countsIn(bucket) {
  const counts = [];
  for (let planOffset = 0; planOffset < 4; planOffset++) {
    counts.push([
      await bucket.count({ index: '$key', planOffset }),
      await bucket.count({ index: 'version_int', lte: 2, planOffset }),
    ]);
  }
  return counts;
}

/** `allowed` has the versions that each key may hold. Returns the ones that it does hold, in the same form. */
async function checkExact(bucket, allowed, when) {
  // The counts go first, because a get may mend what it reads.
  const counts = await countsIn(bucket);
  const found = await bucket.getMany(KEYS);
  const versions = KEYS.map((key, at) => {
    const object = found[at] && { value: found[at].value, indexes: found[at].indexes };
    const version = allowed[at].find((one) => objectAt(key, one)?.value.version === object?.value.version);
    assert(version !== undefined, `${when}, ${key} holds version ${object?.value.version}, not ${allowed[at]}`);
    assert.deepEqual(object, objectAt(key, version));
    return version;
  });
  const live = versions.filter((version, at) => objectAt(KEYS[at], version));
  const expected = [live.length, live.filter((version) => version <= 2).length];
  for (const count of counts) assert.deepEqual(count, expected, `${when}, the counts are ${count}, not ${expected}`);
  return versions.map((version) => [version]);
}

async function openAndCheck({ allowed }, seed) {
  const cluster = await openCluster({ ...SETTINGS, dir, seed, sync: false });
  try {
    const lost = [];
    cluster.on('storeLost', (event) => lost.push(event));
    const bucket = cluster.bucket('b');
    const held = await checkExact(bucket, allowed, 'before repair');
    await cluster.settle();
    // A store that is trusted although it is wrong gives the repair something to do.
    assert.deepEqual(await cluster.repair(), { objectsRepaired: 0, entriesRepaired: 0 });
    await checkExact(bucket, held, 'after repair');
    const { nodes, behind, warnings } = cluster.status();
    assert.deepEqual([nodes.filter(({ state }) => state !== 'up'), behind, warnings], [[], [], []]);
    return { lost };
  } finally {
    await cluster.close();
  }
}

for (const { at, turn, seed } of cases) {
  const { base, name } = bases[at];
  rmSync(dir, { recursive: true, force: true });
  cpSync(join(base, 'cluster'), dir, { recursive: true });
  print({ seed, history: name, ...harmOneNode(dir, base, turn, rngOf(seed)) });
  print(await openAndCheck(bases[at], seed).catch((error) => ({ lost: [], failure: error.stack })));
}
