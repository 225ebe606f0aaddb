import { ClusterHandle } from '../../api/cluster.js';
import type { Dice } from '../dice.js';
import type { Lab } from '../lab.js';
import { scratchBucket } from './tools.js';

const TTL_MS = 2000;

/** An object that has been seen to expire must stay gone, through a crash after which the wall clock is set back. */
export async function drillClock(lab: Lab, dice: Dice): Promise<void> {
  const { clock } = lab.world;
  const looks = {
    get: async (): Promise<boolean> => (await scratchBucket(lab).get('k')) !== undefined,
    query: async (): Promise<boolean> => (await scratchBucket(lab).count({ index: '$key' })) > 0,
    listing: async (): Promise<boolean> => (await new ClusterHandle(lab.engine).listBuckets()).includes('drill'),
  };
  const look = dice.pick(['get', 'query', 'listing'] as const);
  await scratchBucket(lab).put('k', 1, { ttlMs: TTL_MS });
  await clock.sleep(TTL_MS + 1);
  lab.expect(!(await looks[look]()), `a ${look} showed an object after its expiry`);
  await lab.restart(dice.pick(['kill', 'close']), () => (lab.world.wallOffsetMs -= dice.pick([5000, 3_600_000])));
  lab.expect(!(await looks.get()), `an object came back, after a ${look} had shown that it had expired`);
}
