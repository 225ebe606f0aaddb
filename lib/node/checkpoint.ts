// Each batch records what its node knew of the cluster. After a crash, the stores so vouch for one another.
import { seal, unseal } from '../object/sealed.js';
import type { Checkpoint } from '../protocol/control-plane.js';
import type { Operation, Store } from '../runtime/store.js';
import { checked } from '../vnode/apply.js';

/**
 * It sorts before every other key, and ends each batch. So LevelDB's manifest, which lists each table's first key with
 * its sequence number, shows how far the tables go.
 */
const CHECKPOINT = 'a';

/** What a store that has been opened says of itself. */
export interface StoreSummary {
  readonly batches: number;
  readonly checkpoint: Checkpoint | undefined;
}

type Packed = [batch: number, opening: string, version: number, stores: Checkpoint['stores']];

export function checkpointRecord(batch: number, { opening, version, stores }: Checkpoint): Operation {
  return { key: CHECKPOINT, value: seal(CHECKPOINT, [batch, opening, version, stores] satisfies Packed) };
}

/** Undefined for a store of format 1 that has had no batch since. */
export async function readCheckpoint(store: Store): Promise<(Checkpoint & { readonly batch: number }) | undefined> {
  const [record] = await store.getMany([CHECKPOINT]);
  if (!record) return;
  const [batch, opening, version, stores] = unseal(checked(CHECKPOINT, record)) as Packed;
  return { batch, opening, version, stores };
}
