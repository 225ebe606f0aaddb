import { messageOf } from '../util/errors.js';
import type { Harness } from './harness.js';
import { tolerate } from './failures.js';

/** Healing has its own time, however short the cluster's timeout is. */
export const HEALING_MS = 120_000;

/** Heals every fault and starts every node. Returns whether the cluster then settles, and reports it if not. */
export async function heal(harness: Harness): Promise<boolean> {
  try {
    if (harness.modules.shutdown.hasBegun) await harness.restart('close');
    const { cluster, sightings } = harness;
    cluster.faults.healAll();
    // A node that was leaving may be gone by the time that its turn comes.
    for (const { name } of cluster.status().nodes) await cluster.start(name).catch(tolerate);
    if (!(await awaitQuiet(harness))) {
      harness.report('unavailable', 'a job or a request did not end after healing');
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
    harness.report('unavailable', `the cluster did not settle after healing: ${messageOf(error)}`);
    return false;
  }
}

/** Waits for jobs and requests to end, and gives up once no job has advanced for longer than its throttle explains. */
async function awaitQuiet(harness: Harness): Promise<boolean> {
  const {
    modules,
    world: { clock },
  } = harness;
  let [seen, advancedAt] = ['', clock.elapsed()];
  while (harness.isBusy) {
    const jobs = [...modules.jobs.values()];
    const progress = jobs.map(({ id, matched, changed, failed }) => [id, matched, changed, failed]).join();
    if (progress !== seen) [seen, advancedAt] = [progress, clock.elapsed()];
    const throttleMs = Math.max(0, ...jobs.map(({ recordsPerSecond = Infinity }) => 1000 / recordsPerSecond));
    if (clock.elapsed() - advancedAt >= HEALING_MS + throttleMs) return false;
    await clock.sleep(50);
  }
  return true;
}
