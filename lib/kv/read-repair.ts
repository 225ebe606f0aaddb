import type { RequestContext } from '../rpc/request.js';
import type { Copy } from '../metadata/shard.js';
import { reissue } from '../object/change.js';
import { liveAt } from '../object/expiry.js';
import { decodeRecord } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import { versionOf } from '../vnode/apply.js';
import type { Address } from '../object/address.js';
import { withKey } from './locks.js';

export interface Mended {
  /** How many copies were rewritten. */
  readonly copies: number;
  /** Whether some copy is damaged, and no current one can replace it. */
  readonly isBeyondRepair: boolean;
  /** Why some copy could not be read or written, if one could not. */
  readonly failure: string | undefined;
}

/**
 * Gives every reachable copy of one object the latest version among them. It holds the key's lock and an epoch, as a
 * write does, so it can neither undo a delete nor leave anything on a copy that has been cleared.
 */
export function mendObject(call: RequestContext, address: Address): Promise<Mended> {
  const { control } = call;
  const { bucket, id, partition } = address;
  return withKey(call, address, async () => {
    const fencingToken = control.sequencer.openWrite(partition);
    try {
      const { copies, primaries, current } = control.shard(bucket, partition);
      const isTrusted = (copy: Copy): boolean =>
        current.includes(copy) && control.shard(bucket, partition).hasKept(copy, fencingToken);
      const asked = call.route(true, (usable) =>
        copies.filter((copy) => (copy.complete || primaries.includes(copy)) && usable(copy)),
      );
      const reads = (asked ?? []).map(async (copy) => {
        const { vnode, node } = copy;
        copy.writtenAt = Math.max(copy.writtenAt, fencingToken);
        const reply = await call.send(node, 'repair', [vnode], { op: 'peek', slot: { vnode, partition }, ids: [id] });
        if (!reply.ok) return [];
        const [record] = reply.body;
        const isDamaged = record !== undefined && !isIntact(id, record);
        const object = record && !isDamaged ? decodeRecord(record) : undefined;
        return [{ copy, isDamaged, object, seqNo: object?.seqNo ?? 0 }];
      });
      const held = (await Promise.all(reads)).flat();
      const latest = held.toSorted((a, b) => b.seqNo - a.seqNo)[0]?.object;
      // A damaged record may be later than any other, unless a current copy vouches for those.
      const isVouched = held.some(({ copy, isDamaged }) => !isDamaged && isTrusted(copy));
      const isBeyondRepair = !isVouched && held.some(({ isDamaged }) => isDamaged);
      const wanted = latest ?? reissue(undefined, fencingToken);
      const now = control.now();
      const stale = held.filter(({ isDamaged, object, seqNo }) =>
        isDamaged ? isVouched : seqNo < wanted.seqNo && Boolean(liveAt(object, now) ?? liveAt(latest, now)),
      );
      const versions = [versionOf(id, partition, wanted)];
      const targets = stale.map(({ copy }) => copy);
      const replies = await call.sendToEach(targets, 'repair', (vnode) => ({
        op: 'put',
        fencingToken,
        vnode,
        versions,
        sync: true,
      }));
      const mended = replies.filter((reply) => reply.ok && reply.body > 0);
      return { copies: mended.length, isBeyondRepair, failure: call.lastFailure };
    } finally {
      control.sequencer.endWrite(partition, fencingToken);
    }
  });
}
