// Drills in which nodes are out, or messages are held, dropped or slow.
import { heal, HEALING_MS, readEverything } from '../final-checks.js';
import type { Harness } from '../harness.js';
import type { Rng } from '../rng.js';
import { failureOf, keysUpTo, primaryNodes, scratchBucket } from './tools.js';

/** With one node of a settled ring out, every call must succeed, unless it demands that very node. */
export async function drillOutage(harness: Harness, rng: Rng, spare: readonly string[]): Promise<void> {
  const { cluster } = harness;
  const bucket = scratchBucket(harness);
  const keys = keysUpTo(12);
  const node = rng.pick(spare);
  const hostsOf = await primaryNodes(harness);
  const putAll = async (round: number): Promise<void> => {
    for (const key of keys) await bucket.put(key, round, { indexes: { round_int: round } });
  };
  await putAll(1);
  await cluster.settle();
  const way = rng.pick(['stop', 'crash', 'pause', 'drop'] as const);
  if (way === 'stop') await cluster.stop(node);
  if (way === 'crash') await cluster.faults.crash(node);
  if (way === 'pause') cluster.faults.pause(node);
  if (way === 'drop') cluster.faults.drop({ to: node });
  const during = `while ${node} was out by ${way}`;
  harness.expect((await bucket.count({ index: 'round_int', eq: 1 })) === keys.length, `a count was wrong ${during}`);
  await putAll(2);
  for (const key of keys) {
    harness.expect((await bucket.get(key))?.value === 2, `a get was wrong ${during}`);
    if (!hostsOf(bucket.partitionOf(key)).includes(node)) continue;
    const codes = [
      await failureOf(bucket.get(key, { r: 1, pr: 'all' })),
      await failureOf(bucket.put(key, 2, { pw: 'all' })),
    ];
    const isRefused = codes.every((code) => code === 'QUORUM_UNMET' || code === 'TIMEOUT');
    const endings = codes.map((code) => code ?? 'success').join(' and ');
    harness.expect(isRefused, `calls with pr and pw 'all' ended with ${endings} ${during}`);
  }
}

/**
 * While a job waits for its scan, deletes reach one node and fail. They hide their keys from the scan, and then vanish with
 * that node's disk. The job must not have passed those keys over. Every call is recorded, so the checker is the judge.
 */
export async function drillStranded(harness: Harness, rng: Rng, spare: readonly string[]): Promise<void> {
  const node = rng.pick(spare);
  const { cluster } = harness;
  const { faults } = cluster;
  const bucket = cluster.bucket('stranded');
  const keys = keysUpTo(12);
  await bucket.putMany(keys.map((key) => ({ key, value: { name: key } })));

  const scans = faults.hold({ kind: 'scan' });
  await (rng.chance(0.5)
    ? bucket.createIndex('name_bin', { path: 'name', background: true })
    : bucket.updateWhere({ index: '$bucket' }, { $inc: { visits: 1 } }, { background: true }));
  await scans.reached();
  faults.drop({ kind: 'handoff' });
  const others = cluster.status().nodes.filter(({ name }) => name !== node);
  const drops = others.map(({ name }) => faults.drop({ kind: 'put', to: name }));
  await Promise.all(keys.map((key) => failureOf(bucket.delete(key))));
  for (const fault of [...drops, scans]) fault.heal();
  await harness.clock.sleep(rng.pick([20, 200, 2000]));
  await faults.crash(node, { lose: 'disk' });

  if (await heal(harness)) await readEverything(harness, 'stranded');
}

/** A read is held on its way to vnodes that are then handed to a new node. It must not believe their empty answers. */
export async function drillHandoff(harness: Harness, rng: Rng): Promise<void> {
  const { cluster } = harness;
  const bucket = scratchBucket(harness, 'handoff');
  const keys = keysUpTo(12);
  await bucket.createIndex('name_bin', { path: 'name', lookup: rng.chance(0.7) });
  await bucket.putMany(keys.map((key) => ({ key, value: { name: key } })));
  await cluster.settle({ timeoutMs: HEALING_MS });

  const patient = { timeoutMs: 100 * HEALING_MS };
  const look = rng.pick(['get', 'scan', 'scan'] as const);
  const isFound = async (key: string): Promise<boolean> =>
    look === 'get'
      ? (await bucket.get(key, { r: 1, ...patient })) !== undefined
      : (await bucket.query({ index: 'name_bin', eq: key, ...patient })).rows.length === 1;
  const reads = cluster.faults.hold({ kind: look });
  const handOff = async (): Promise<void> => {
    await cluster.join('newcomer');
    await cluster.settle({ timeoutMs: HEALING_MS });
    reads.heal();
  };
  const [found] = await Promise.all([Promise.all(keys.map(isFound)), handOff()]);
  harness.expect(found.every(Boolean), `a ${look} that was overtaken by a handoff missed a key`);
  await cluster.leave('newcomer');
}

/** Long work must survive brief faults: the default timeout applies to each step, and a failed step is tried again. */
export async function drillHiccups(harness: Harness, rng: Rng): Promise<void> {
  const { cluster } = harness;
  const { faults } = cluster;
  const { timeoutMs } = harness.modules.settings;
  const bucket = scratchBucket(harness, 'hiccups');
  const keys = keysUpTo(40);
  await bucket.putMany(keys.map((key) => ({ key, value: key })));
  await cluster.settle();

  if (rng.chance(0.4)) {
    faults.disk(rng.pick(cluster.status().nodes).name, { error: 'EIO', after: rng.below(4), times: 1 });
    await cluster.repair();
    return;
  }
  // Each answer comes late enough to be asked for again.
  faults.delay({ kind: 'scan', ms: timeoutMs / 8 });
  // The rate makes the query read in many small rounds, and an explanation reads once for each condition.
  const { rows } = await bucket.query({ index: '$key', recordsPerSecond: 10 });
  harness.expect(rows.length === keys.length, 'a query over slow links missed a key');
  const { estimates } = await bucket.explain({ or: keys.slice(0, 12).map((eq) => ({ index: '$key', eq })) });
  const isExact = estimates.every((estimate) => estimate.rows === 1);
  harness.expect(isExact, 'an explanation over slow links miscounted a condition');
}
