import { ClusterHandle } from '../../api/cluster.js';
import type { Rng } from '../rng.js';
import type { Harness } from '../harness.js';
import { scratchBucket } from './tools.js';

const TTL_MS = 2000;

/** An object that has been seen to expire must stay gone, through a crash after which the wall clock is set back. */
export async function drillClock(harness: Harness, rng: Rng): Promise<void> {
  const { clock } = harness.world;
  const looks = {
    get: async (): Promise<boolean> => (await scratchBucket(harness).get('k')) !== undefined,
    query: async (): Promise<boolean> => (await scratchBucket(harness).count({ index: '$key' })) > 0,
    listing: async (): Promise<boolean> => (await new ClusterHandle(harness.modules).listBuckets()).includes('drill'),
  };
  const look = rng.pick(['get', 'query', 'listing'] as const);
  await scratchBucket(harness).put('k', 1, { ttlMs: TTL_MS });
  await clock.sleep(TTL_MS + 1);
  harness.expect(!(await looks[look]()), `a ${look} showed an object after its expiry`);
  await harness.restart(rng.pick(['kill', 'close']), () => (harness.world.wallOffsetMs -= rng.pick([5000, 3_600_000])));
  harness.expect(!(await looks.get()), `an object came back, after a ${look} had shown that it had expired`);
}
