import { messageOf } from '../errors.js';
import { canonicalContent, canonicalFields } from './canonical.js';
import type { RecordedInspection, RecordedKey } from './history.js';
import type { Lab } from './lab.js';
import { tolerate } from './verdicts.js';

/** Healing has its own time, however short the cluster's timeout is. */
export const HEALING_MS = 120_000;

/** Heals every fault and starts every node. Returns whether the cluster then settles, and reports it if not. */
export async function heal(lab: Lab): Promise<boolean> {
  if (lab.engine.control.closing) await lab.restart('close');
  const { cluster, sightings } = lab;
  cluster.faults.healAll();
  try {
    // A node that was leaving may be gone by the time that its turn comes.
    for (const { name } of cluster.status().nodes) await cluster.start(name).catch(tolerate);
    if (!(await awaitQuiet(lab))) {
      lab.report('unavailable', 'a job or a request did not end after healing');
      return false;
    }
    await cluster.settle({ timeoutMs: HEALING_MS });
    // Any other repair would hide replicas that had failed to converge.
    if (sightings.faults.some(({ name, fault }) => name === 'corrupt' && fault.hits > 0)) {
      await cluster.repair();
      await cluster.settle({ timeoutMs: HEALING_MS });
    }
    return true;
  } catch (error) {
    tolerate(error);
    lab.report('unavailable', `the cluster did not settle after healing: ${messageOf(error)}`);
    return false;
  }
}

/** Waits for jobs and requests to end, and gives up once no job has advanced for longer than its throttle explains. */
async function awaitQuiet({ engine, world: { clock } }: Lab): Promise<boolean> {
  let [seen, advancedAt] = ['', clock.elapsed()];
  while (engine.isBusy) {
    const jobs = [...engine.control.jobs.values()];
    const progress = jobs.map(({ id, matched, changed, failed }) => [id, matched, changed, failed]).join();
    if (progress !== seen) [seen, advancedAt] = [progress, clock.elapsed()];
    const throttleMs = Math.max(0, ...jobs.map(({ recordsPerSecond = Infinity }) => 1000 / recordsPerSecond));
    if (clock.elapsed() - advancedAt >= HEALING_MS + throttleMs) return false;
    await clock.sleep(50);
  }
  return true;
}

/** Reads every key that was written and every index that was used, and records what each copy holds. */
export async function readEverything(lab: Lab): Promise<void> {
  const { chronicle } = lab;
  const buckets = new Map<string, { keys: Map<string, RecordedKey>; indexes: Set<string> }>();
  for (const entry of chronicle.entries) {
    if ((entry.kind !== 'put' && entry.kind !== 'delete') || entry.outcome === 'not-applied') continue;
    if (!buckets.has(entry.bucket)) buckets.set(entry.bucket, { keys: new Map(), indexes: new Set(['$key']) });
    const { keys, indexes } = buckets.get(entry.bucket)!;
    keys.set(Buffer.from(entry.key).toString('latin1'), entry.key);
    if (entry.kind === 'put') for (const index of Object.keys(entry.indexes)) indexes.add(index);
  }
  for (const [name, { keys, indexes }] of buckets) {
    const bucket = lab.bucket(name, { binary: true, encoding: 'buffer' });
    await bucket.getMany(keys.values()).catch(tolerate);
    for (const { name: index, state } of await bucket.listIndexes()) if (state === 'ready') indexes.add(index);
    for (const index of indexes) await bucket.query({ index }).catch(tolerate);
    for (const key of keys.values()) {
      const inspected = await bucket.inspect(key);
      // Replicas reap what has expired each in its own time.
      if (
        inspected.some(({ siblings }) =>
          siblings.some(({ expiresAt = Infinity }) => expiresAt <= lab.world.clock.now()),
        )
      )
        continue;
      const copies = inspected.map((copy) => ({
        ...copy,
        siblings: copy.siblings.map((sibling) => canonicalContent(sibling, 'buffer')),
        entries: copy.entries
          .filter(({ index }) => !index.endsWith('_geo'))
          .map(canonicalFields) as RecordedInspection['copies'][number]['entries'],
      }));
      chronicle.end(chronicle.begin<RecordedInspection>({ kind: 'inspect', bucket: name, key, copies }), {});
    }
  }
}
