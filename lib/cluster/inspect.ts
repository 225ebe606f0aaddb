import { unfaulted } from '../faults/disk.js';
import { decodeEntry } from '../index/entries.js';
import { KEY_FIELD } from '../index/field.js';
import { termOf } from '../util/span.js';
import type { Address } from '../object/address.js';
import { decodeRecord } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import { isEntryIntact } from '../vnode/entry.js';
import { objectKey, parseEntryKey } from '../vnode/keys.js';
import { findEntries } from '../vnode/survey.js';
import type { InspectedCopy, Key } from '../api/object-types.js';
import { presentSiblings } from '../api/present.js';
import type { Scope } from '../api/bucket-context.js';

/** Reads the stores directly: the primaries, and any other copy that holds something of the key. */
export async function inspectKey(scope: Scope, address: Address): Promise<InspectedCopy<unknown, Key>[]> {
  const { control, maintenance } = scope.engine;
  const { bucket, id, partition } = address;
  const { primaries, copies, current } = control.shard(bucket, partition);
  const inspected: InspectedCopy<unknown, Key>[] = [];
  for (const copy of new Set([...primaries, ...copies])) {
    const { vnode, node } = copy;
    const held = await maintenance.supervisor.peek(node, async (store) => ({
      record: (await unfaulted(store).getMany([objectKey({ vnode, partition }, id)]))[0],
      entries: await findEntries(unfaulted(store), vnode, id),
    }));
    const { record, entries = [] } = held ?? {};
    const primary = primaries.includes(copy);
    if (!primary && !copy.complete && !record && entries.length === 0) continue;
    const siblings = record && isIntact(id, record) ? presentSiblings(scope, decodeRecord(record)) : [];
    inspected.push({
      vnode,
      node,
      primary,
      current: current.includes(copy),
      siblings,
      entries: entries.flatMap(([key, value]) => {
        const { field, row } = parseEntryKey(key);
        const isShown = field !== KEY_FIELD.bytes && isEntryIntact(row, value);
        const { index, term } = isShown
          ? decodeEntry(`${field}\0${termOf(row)}`, scope.binary)
          : { index: '', term: undefined };
        return term === undefined ? [] : [{ index, term }];
      }),
    });
  }
  return inspected;
}
