// What a get, a condition or an update has shown must never vanish. So a read that meets a write which may yet be
// undone first settles it: it writes that version again, under a stamp that prevails over every earlier one.
import type { RequestContext } from '../rpc/request.js';
import type { Control } from '../metadata/store.js';
import { resolveQuorum } from '../metadata/props.js';
import { RingdexError } from '../util/errors.js';
import { reissue } from '../object/change.js';
import { lastExpiry, liveAt } from '../object/expiry.js';
import type { StoredObject } from '../object/record.js';
import { versionOf } from '../vnode/apply.js';
import type { Address } from '../object/address.js';
import type { Read } from './read.js';
import { Replication } from './quorum-write.js';

/** Whether showing what was read, as it stands at `now`, could be contradicted later. */
export function isUncertain(control: Control, { bucket, partition }: Address, read: Read, now: number): boolean {
  const { object, askedAt } = read;
  if (!object) return false;
  const { doubts } = control.shard(bucket, partition);
  if (control.sequencer.isOpen(object.seqNo) || doubts.includes(object.seqNo) || doubts.changedAt >= askedAt)
    return true;
  // A write in doubt may have given the object a longer life, and would bring it back.
  return doubts.hasAnyAbove(object.seqNo) && lastExpiry(object, now) > 0;
}

/** Stores what is live of `object` on a quorum, and returns that version. The caller holds the key's lock. */
export async function settle(
  call: RequestContext,
  address: Address,
  object: StoredObject | undefined,
): Promise<StoredObject> {
  const { catalog, settings } = call.control;
  const { w, nVal } = catalog.settings(address.bucket).props;
  const quorum = Math.min(resolveQuorum('w', w, nVal), resolveQuorum('w', 'quorum', nVal));
  const now = call.control.now();
  let settled!: StoredObject;
  await new Replication(call, [address], { w: quorum, pw: 0, sync: settings.sync })
    .run((seqNo) => {
      settled = reissue(liveAt(object, now), seqNo);
      return [versionOf(address.id, address.partition, settled)];
    })
    .catch((cause: unknown) => {
      if (!(cause instanceof RingdexError) || cause.code === 'ABORTED') throw cause;
      const message = `an earlier write to the key is in doubt, and cannot be settled: ${cause.message}`;
      throw new RingdexError(cause.code, message, { cause, partitions: [address.partition] });
    });
  call.control.counters.settledWrites += 1;
  return settled;
}
