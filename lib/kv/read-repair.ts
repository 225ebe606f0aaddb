import type { Catalog } from '../metadata/catalog.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Copy } from '../metadata/shard.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address } from '../object/address.js';
import { reissue } from '../object/change.js';
import { isRetained } from '../object/feed-mark.js';
import { decodeRecord, type MaybeObject, type SeqNo } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { NodeRequest } from '../protocol/messages.js';
import type { RequestContext } from '../rpc/request.js';
import { versionOf } from '../vnode/apply.js';
import type { Locks } from './locks.js';

export interface Repaired {
  /** How many copies were rewritten. */
  readonly copies: number;
  /** Whether some copy is damaged, and no current one can replace it. */
  readonly isBeyondRepair: boolean;
  /** Why some copy could not be read or written, if one could not. */
  readonly failure: string | undefined;
}

/** What one copy holds of the object. */
interface Held {
  readonly copy: Copy;
  readonly isDamaged: boolean;
  readonly object: MaybeObject;
  readonly seqNo: SeqNo;
}

/** Gives every reachable copy of an object the latest version among them. Gets and anti-entropy both use it. */
export class ReadRepair {
  constructor(
    private readonly catalog: Catalog,
    private readonly sequencer: Sequencer,
    private readonly time: ClusterTime,
    private readonly locks: Locks,
  ) {}

  /** Like a write, it holds the key's lock and a fencing token. So it cannot undo a delete, or refill a cleared copy. */
  repair(request: RequestContext, address: Address): Promise<Repaired> {
    return this.locks.run(request, address, () => {
      const fencingToken = this.sequencer.openWrite(address.partition);
      return this.#repair(request, address, fencingToken).finally(() =>
        this.sequencer.endWrite(address.partition, fencingToken),
      );
    });
  }

  async #repair(request: RequestContext, { bucket, id, partition }: Address, fencingToken: SeqNo): Promise<Repaired> {
    const { copies, primaries, current } = this.catalog.shard(bucket, partition);
    const isTrusted = (copy: Copy): boolean =>
      current.includes(copy) && this.catalog.shard(bucket, partition).hasKept(copy, fencingToken);
    const asked = request.route(true, (usable) =>
      copies.filter((copy) => (copy.complete || primaries.includes(copy)) && usable(copy)),
    );
    const peek = async (copy: Copy): Promise<Held[]> => {
      const { vnode, node } = copy;
      copy.writtenAt = Math.max(copy.writtenAt, fencingToken);
      const reply = await request.send(node, 'repair', [vnode], { op: 'peek', slot: { vnode, partition }, ids: [id] });
      if (!reply.ok) return [];
      const [record] = reply.body;
      const isDamaged = record !== undefined && !isIntact(id, record);
      const object = record && !isDamaged ? decodeRecord(record) : undefined;
      return [{ copy, isDamaged, object, seqNo: object?.seqNo ?? 0 }];
    };
    const held = (await Promise.all((asked ?? []).map(peek))).flat();
    const latest = held.toSorted((a, b) => b.seqNo - a.seqNo)[0]?.object;
    // A damaged record may be later than any other, unless a current copy vouches for those.
    const isVouched = held.some(({ copy, isDamaged }) => !isDamaged && isTrusted(copy));
    const isBeyondRepair = !isVouched && held.some(({ isDamaged }) => isDamaged);
    const wanted = latest ?? reissue(undefined, fencingToken);
    const [now, keepMs] = [this.time.now(), this.catalog.settings(bucket).feed?.keepMs ?? 0];
    const isStale = ({ isDamaged, object, seqNo }: Held): boolean =>
      isDamaged
        ? isVouched
        : seqNo < wanted.seqNo && (isRetained(object, now, keepMs) || isRetained(latest, now, keepMs));
    const versions = [versionOf(id, partition, wanted)];
    const put = (vnode: number): NodeRequest<'put'> => ({ op: 'put', fencingToken, vnode, versions, sync: true });
    const targets = held.filter(isStale).map(({ copy }) => copy);
    const replies = await request.sendToEach(targets, 'repair', put);
    const repaired = replies.filter((reply) => reply.ok && reply.body > 0);
    return { copies: repaired.length, isBeyondRepair, failure: request.lastFailure };
  }
}
