import { type Address, isMappingBucket } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';

/** Runs `work` with the key's lock, once the cluster has room for another request. */
export async function withKey<Result>(
  call: RequestContext,
  { bucket, id }: Address,
  work: () => Promise<Result>,
): Promise<Result> {
  const { locks, requests } = call.control;
  call.checkAborted();
  const locking = locks.enter(id, call);
  if (locking) await locking;
  try {
    // Requests wait for the locks of mappings, so the holder of one must not wait for requests.
    if (isMappingBucket(bucket)) return await work();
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
