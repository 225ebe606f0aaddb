// A write that found its object alive may give it a longer life. A read that comes after the old expiry waits for such
// a write, or it would report as gone an object that then returns.
import type { Address, BucketId } from '../object/address.js';
import type { StoredObject } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
import type { ByteString } from '../util/bytes.js';

/** Runs a write that was decided on `live`. Call it in the same turn as the look at the clock that found it alive. */
export function asRenewal<Result>(
  { control }: RequestContext,
  { bucket, key }: Address,
  live: StoredObject | undefined,
  write: () => Promise<Result>,
): Promise<Result> {
  const dueAt = live ? Math.min(...live.siblings.map(({ expiresAt }) => expiresAt || Infinity)) : Infinity;
  if (dueAt === Infinity) return write();
  const renewal = { bucket, key, dueAt };
  control.renewals.add(renewal);
  return write().finally(() => {
    control.renewals.delete(renewal);
    if (dueAt <= control.now()) control.changes.notify();
  });
}

/** Waits for the renewals, in a bucket or of one key, that a read as of `now` must not overtake. */
export function awaitRenewals(
  call: RequestContext,
  now: number,
  bucket: BucketId,
  key?: ByteString,
): Promise<void> | undefined {
  const { renewals } = call.control;
  if (renewals.size === 0) return;
  const isDue = [...renewals].some((one) => one.dueAt <= now && one.bucket === bucket && (key ?? one.key) === one.key);
  if (!isDue) return;
  call.checkAborted();
  if (call.leftMs <= 0) throw call.timeout('a write to an object that was about to expire did not finish');
  return call.awaitChange(call.leftMs).then(() => awaitRenewals(call, now, bucket, key));
}
