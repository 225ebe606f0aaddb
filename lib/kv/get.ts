import { RequestContext } from '../rpc/request.js';
import { RingdexError } from '../util/errors.js';
import { lastExpiry, liveAt } from '../object/expiry.js';
import type { StoredObject } from '../object/record.js';
import type { Address } from '../object/address.js';
import { withKey } from './locks.js';
import { mendObject } from './read-repair.js';
import { type Read, type ReadNeeds, readObjects } from './read.js';
import { awaitRenewals } from './renewals.js';
import { isUncertain, settle } from './in-doubt.js';

/** Reads an object, and repairs any stale copy that it meets on the way. It never shows a write that may yet vanish. */
export async function getObject(
  call: RequestContext,
  address: Address,
  needs: ReadNeeds,
): Promise<StoredObject | undefined> {
  const { requests } = call.control;
  call.checkAborted();
  let now = call.control.now();
  const renewing = awaitRenewals(call, now, address.bucket, address.key);
  if (renewing) await renewing;
  const entering = requests.enter(call);
  if (entering) await entering;
  const reads = await readObjects(call, [address], needs).finally(() => requests.leave(call.progressAt));
  let { object, differs } = reads[0]!;
  const { sequencer } = call.control;
  if (needs.source === 'current' && object && sequencer.isOpen(object.seqNo)) {
    await call.race(sequencer.endOf(object.seqNo), 'a write to the key did not finish');
  }
  if (needs.source === 'current' && isUncertain(call.control, address, reads[0]!, now)) {
    ({ object, differs, now } = await withKey(call, address, () => readSettled(call, address, needs)));
  }
  if (differs && call.leftMs > 0) await repairBriefly(call, address);
  const live = liveAt(object, now);
  if (live !== object) await call.secureExpiry(lastExpiry(object, now));
  return live;
}

/** With the key's lock, no write is under way, so whatever is still uncertain has failed. */
async function readSettled(call: RequestContext, address: Address, needs: ReadNeeds): Promise<Read & { now: number }> {
  const read = (await readObjects(call, [address], needs))[0]!;
  const now = call.control.now();
  if (!isUncertain(call.control, address, read, now)) return { ...read, now };
  return { ...read, object: await settle(call, address, read.object), differs: false, now };
}

/** The get has its answer, so a repair that fails or drags on is left to anti-entropy. */
async function repairBriefly(call: RequestContext, address: Address): Promise<void> {
  call.control.counters.readRepairs += 1;
  const timeoutMs = Math.min(call.leftMs, call.timeoutMs / 5);
  await mendObject(
    new RequestContext(call.control, { timeoutMs, via: call.coordinator, isOptional: true }),
    address,
  ).catch((error: unknown) => {
    if (!(error instanceof RingdexError)) throw error;
  });
}
