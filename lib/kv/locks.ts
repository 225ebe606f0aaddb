import type { Call } from '../control/call.js';
import type { Address } from './address.js';

/** Runs `work` with the key's lock, once the cluster has room for another request. */
export async function withKey<Result>(call: Call, { id }: Address, work: () => Promise<Result>): Promise<Result> {
  const { locks, requests } = call.control;
  call.checkAborted();
  const locking = locks.enter(id, call);
  if (locking) await locking;
  try {
    const entering = requests.enter(call);
    if (entering) await entering;
    try {
      return await work();
    } finally {
      requests.leave(call.progressAt);
    }
  } finally {
    locks.leave(id, call.progressAt);
  }
}
