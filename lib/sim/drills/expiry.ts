// Drills in which an object expires, or is about to.
import type { Bucket } from '../../api/bucket-types.js';
import { rethrowIfBug } from '../errors.js';
import { HEALING_MS } from '../final-checks.js';
import type { Harness } from '../harness.js';
import type { Rng } from '../rng.js';
import { scratchBucket } from './tools.js';

const SHORT_TTL_MS = 2000;

/** An object that has been seen to expire must stay gone, through a crash after which the wall clock is set back. */
export async function drillClock(harness: Harness, rng: Rng): Promise<void> {
  const { clock } = harness;
  const looks = {
    get: async (): Promise<boolean> => (await scratchBucket(harness).get('k')) !== undefined,
    query: async (): Promise<boolean> => (await scratchBucket(harness).count({ index: '$key' })) > 0,
    listing: async (): Promise<boolean> => (await harness.unrecorded.listBuckets()).includes('drill'),
  };
  const look = rng.pick(['get', 'query', 'listing'] as const);
  await scratchBucket(harness).put('k', 1, { ttlMs: SHORT_TTL_MS });
  await clock.sleep(SHORT_TTL_MS + 1);
  harness.expect(!(await looks[look]()), `a ${look} showed an object after its expiry`);
  await harness.restart(rng.pick(['kill', 'close']), () => (harness.world.wallOffsetMs -= rng.pick([5000, 3_600_000])));
  harness.expect(!(await looks.get()), `an object came back, after a ${look} had shown that it had expired`);
}

const TTL_MS = 10_000;
const EVERY_KEY = { index: '$key' };

/** Each way to look for the object, resolving with whether it was found. */
const LOOKS = {
  get: async (bucket) => (await bucket.get('k')) !== undefined,
  query: async (bucket) => (await bucket.count(EVERY_KEY)) === 1,
  job: async (bucket) => (await bucket.updateWhere(EVERY_KEY, { $inc: { visits: 1 } })).progress().changed === 1,
} satisfies Record<string, (bucket: Bucket) => Promise<boolean>>;

/** A write that extends an object's life is still on its way at the old expiry. Nothing may find the object gone. */
export async function drillRenewal(harness: Harness, rng: Rng): Promise<void> {
  const { faults } = harness.cluster;
  const { clock } = harness;
  const { timeoutMs } = harness.modules.settings;
  const bucket = scratchBucket(harness, 'renewal');
  // With a lookup index the write has two steps, and a job's wait for the writes under way covers only the first.
  await bucket.createIndex('name_bin', { path: 'name', lookup: rng.chance(0.7) });
  await bucket.put('k', { name: 'k' }, { ttlMs: TTL_MS });
  const writes = faults.hold({ kind: 'put' });
  const renewing = bucket.update('k', { $set: { renewed: true } }, { ttlMs: null, timeoutMs: HEALING_MS });
  // It is awaited below, and may fail before then.
  renewing.catch(rethrowIfBug);
  await writes.reached();
  await clock.sleep(TTL_MS + 1);

  const look = rng.pick(['get', 'query', 'job'] as const);
  const release = async (): Promise<void> => {
    await clock.sleep(timeoutMs / 8);
    // The default timeout does not count a stall.
    if (rng.chance(0.5)) faults.stall(2 * timeoutMs);
    await clock.sleep(timeoutMs / 8);
    faults.delay({ kind: 'put', ms: timeoutMs / 16 });
    writes.heal();
  };
  const [isFound] = await Promise.all([LOOKS[look](bucket), renewing, release()]);
  harness.expect(isFound, `a ${look} passed over an object whose life was being extended`);
}
