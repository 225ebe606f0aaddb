// Judges the stores of a cluster that is being opened, by the metadata and by one another's checkpoints.
import { descendsFrom } from '../metadata/lineage.js';
import type { Member, Versioned } from '../metadata/format.js';
import { RingdexError } from '../util/errors.js';
import type { StoreSummary } from '../node/journal.js';
import type { NodeName } from '../ring/ring.js';

/** `'unsynced'` is a store that lacks only writes that were never synced, as it may after a power cut. */
export type Defect = 'ahead' | 'behind' | 'unsynced';

export function defectOf(member: Member, { batches, checkpoint }: StoreSummary, saved: Versioned): Defect | undefined {
  if (checkpoint && !descendsFrom(saved, checkpoint)) return 'ahead';
  if (batches < member.syncedBatches) return 'behind';
  return batches < member.batches ? 'unsynced' : undefined;
}

/**
 * Raises each member's count of batches to the highest that a checkpoint gives it.
 *
 * A node forgets a write, by emptying its journal or reaping a tombstone, only once every replica has stored it. The
 * batch that forgets carries a checkpoint of that. So a store that passes lacks nothing that a catch-up cannot bring it.
 */
export function applyCheckpoints(
  members: readonly Member[],
  summaries: ReadonlyMap<NodeName, StoreSummary>,
  metadata: Versioned,
): void {
  const byStore = new Map(members.map((member) => [member.storeId, member]));
  const ahead: NodeName[] = [];
  for (const [name, { checkpoint }] of summaries) {
    if (checkpoint && !descendsFrom(metadata, checkpoint)) ahead.push(name);
    else
      for (const [storeId, batches, synced] of checkpoint?.stores ?? []) raise(byStore.get(storeId), batches, synced);
  }
  // One such store is a stray. Two may hold an acknowledged write between them, which the rest would hide.
  if (ahead.length < 2) return;
  const problem = `the stores of ${ahead.join(', ')} are ahead of every copy of the metadata`;
  throw new RingdexError('CORRUPT', `${problem}: put back the latest control file, or restore a whole backup`);
}

function raise(member: Member | undefined, batches: number, syncedBatches: number): void {
  if (!member) return;
  member.batches = Math.max(member.batches, batches);
  member.syncedBatches = Math.max(member.syncedBatches, syncedBatches);
}
