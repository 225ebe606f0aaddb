import type { Control } from '../metadata/store.js';
import type { Member } from '../metadata/format.js';
import { defectOf } from './cross-check.js';
import type { Supervisor } from './supervisor.js';
import { Journal } from '../node/journal.js';
import type { NodeName } from '../ring/ring.js';
import type { Store } from '../runtime/store.js';

/**
 * The stopped nodes that hold writes which no running node has, and whose stores would be refused at a start, each with
 * the cause. A store that was cut short, swapped or put back from an older copy has intact files, so copying them would
 * not show it. The stores of other stopped nodes are not opened, since a backup can do without them.
 */
export async function unsoundLastHolders(control: Control, supervisor: Supervisor): Promise<Map<NodeName, string>> {
  const { detector, members, placement } = control;
  const isRunning = (name: NodeName): boolean => detector.isRunning(name);
  const unsound = new Map<NodeName, string>();
  for (const member of members.values()) {
    const { name } = member;
    if (isRunning(name) || supervisor.failedStores.isOut(name)) continue;
    if (placement.partitionsOnlyOn(name, isRunning).length === 0) continue;
    const passes = await supervisor.peek(name, async (store) => isRunning(name) || isSound(control, member, store));
    if (!passes) unsound.set(name, 'its store is missing, damaged or out of date');
  }
  return unsound;
}

async function isSound({ lineage }: Control, member: Member, store: Store): Promise<boolean> {
  const { batches, checkpoint } = await Journal.recover(store, member.storeId ?? '', 0);
  const defect = defectOf(member, { batches, checkpoint }, lineage.saved);
  // A last holder that lacks only unsynced writes stays in use.
  return defect === undefined || defect === 'unsynced';
}
