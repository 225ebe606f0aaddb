import { corruptCopy } from '../faults/corrupt.js';
import { unfaulted } from '../faults/disk.js';
import type { CorruptOptions } from '../faults/types.js';
import type { Entry } from '../index/entries.js';
import { KEY_FIELD, termOf } from '../index/term.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Placement } from '../metadata/placement.js';
import type { Address } from '../object/address.js';
import { isFeedField } from '../object/feed-mark.js';
import { decodeRecord, type MaybeObject } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import { type NodeName, preferenceList, type Replica } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Store } from '../runtime/store.js';
import { isEntryIntact, objectKey, parseEntryKey } from '../vnode/keys.js';
import { findEntries } from '../vnode/search.js';
import type { Supervisor } from './supervisor.js';

/** What one copy holds of an object. Whatever is damaged is left out. */
export interface CopyContents extends Replica {
  readonly primary: boolean;
  readonly current: boolean;
  readonly object: MaybeObject;
  readonly entries: Entry[];
}

/** Finds, reads and damages the copies of an object, without messages, for `preflist`, `inspect` and `faults.corrupt`. */
export class Inspector {
  constructor(
    private readonly catalog: Catalog,
    private readonly placement: Pick<Placement, 'owners'>,
    private readonly detector: FailureDetector,
    private readonly supervisor: Supervisor,
  ) {}

  /** Where a write of the object would go now. */
  preflist({ bucket, partition }: Address): ReturnType<typeof preferenceList> {
    const isUp = (node: NodeName): boolean => this.detector.isRunning(node) && !this.detector.isUnreachable(node);
    return preferenceList(this.placement.owners, partition, this.catalog.settings(bucket).props.nVal, isUp);
  }

  /** Lists the primaries, and any other copy that holds something of the key. */
  async inspect({ bucket, id, partition }: Address): Promise<CopyContents[]> {
    const { primaries, copies, current } = this.catalog.shard(bucket, partition);
    const inspected: CopyContents[] = [];
    for (const copy of new Set([...primaries, ...copies])) {
      const { vnode, node } = copy;
      const held = await this.supervisor.peek(node, async (store) => ({
        record: (await unfaulted(store).getMany([objectKey({ vnode, partition }, id)]))[0],
        pairs: await findEntries(unfaulted(store), vnode, id),
      }));
      const { record, pairs = [] } = held ?? {};
      const primary = primaries.includes(copy);
      if (!primary && !copy.complete && !record && pairs.length === 0) continue;
      const object = record && isIntact(id, record) ? decodeRecord(record) : undefined;
      const entries = pairs.flatMap(([key, value]) => {
        const { field, row } = parseEntryKey(key);
        const isUsers = field !== KEY_FIELD.bytes && !isFeedField(field);
        return isUsers && isEntryIntact(row, value) ? `${field}\0${termOf(row)}` : [];
      });
      inspected.push({ vnode, node, primary, current: current.includes(copy), object, entries });
    }
    return inspected;
  }

  /** Damages what one node holds of an object, and returns how many records that changed. */
  async corrupt({ bucket, id, partition }: Address, options: CorruptOptions): Promise<number> {
    let hits = 0;
    for (const { vnode, node } of this.catalog.shard(bucket, partition).copies) {
      const damage = (store: Store): Promise<number> =>
        corruptCopy(unfaulted(store), { vnode, partition }, id, options);
      if (node === options.node) hits += (await this.supervisor.peek(node, damage)) ?? 0;
    }
    this.supervisor.dropCache(options.node);
    return hits;
  }
}
