import { RingdexError } from '../util/errors.js';
import type { AttachedCluster } from './types.js';

export async function attach(dir: string): Promise<AttachedCluster> {
  throw new RingdexError('LOCKED', `${dir} is already open, in this process or another`);
}
