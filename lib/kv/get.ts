import { Call } from '../control/call.js';
import { RingdexError } from '../errors.js';
import { liveAt } from '../object/expiry.js';
import type { StoredObject } from '../object/record.js';
import type { Address } from './address.js';
import { mendObject } from './mend.js';
import { type ReadNeeds, readObjects } from './read.js';
import { awaitRenewals } from './renewals.js';

/** Reads an object, and repairs any stale copy that it meets on the way. */
export async function getObject(call: Call, address: Address, needs: ReadNeeds): Promise<StoredObject | undefined> {
  const { requests } = call.control;
  call.checkAborted();
  const now = call.control.now();
  const renewing = awaitRenewals(call, now, address.bucket, address.key);
  if (renewing) await renewing;
  const entering = requests.enter(call);
  if (entering) await entering;
  const reads = await readObjects(call, [address], needs).finally(() => requests.leave(call.progressAt));
  const { object, differs } = reads[0]!;
  if (differs && call.leftMs > 0) await repairBriefly(call, address);
  return liveAt(object, now);
}

/** The get has its answer, so a repair that fails or drags on is left to anti-entropy. */
async function repairBriefly(call: Call, address: Address): Promise<void> {
  call.control.counters.readRepairs += 1;
  const timeoutMs = Math.min(call.leftMs, call.timeoutMs / 5);
  await mendObject(new Call(call.control, { timeoutMs, via: call.coordinator, isOptional: true }), address).catch(
    (error: unknown) => {
      if (!(error instanceof RingdexError)) throw error;
    },
  );
}
