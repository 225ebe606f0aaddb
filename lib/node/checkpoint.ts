// Each batch records how far every store had got, so that after a crash the stores can be checked against each other.
import { seal, unseal } from '../object/sealed.js';
import type { Checkpoint } from '../protocol/control-plane.js';
import type { Operation, Store } from '../runtime/store.js';
import { checked } from '../vnode/apply.js';

/**
 * The checkpoint's key sorts before every other key, and is written last in each batch. LevelDB's manifest lists each
 * table's first key with LevelDB's own sequence number, and so shows how far the tables go.
 */
const CHECKPOINT = 'a';

/** How many batches an open store holds, and the checkpoint of the last one. */
export interface StoreSummary {
  readonly batches: number;
  readonly checkpoint: Checkpoint | undefined;
}

type Packed = [batch: number, opening: string, version: number, stores: Checkpoint['stores']];

export function checkpointRecord(batch: number, { opening, version, stores }: Checkpoint): Operation {
  return { key: CHECKPOINT, value: seal(CHECKPOINT, [batch, opening, version, stores] satisfies Packed) };
}

/** Returns undefined for a store of format 1 that has had no batch since it was upgraded. */
export async function readCheckpoint(store: Store): Promise<(Checkpoint & { readonly batch: number }) | undefined> {
  const [record] = await store.getMany([CHECKPOINT]);
  if (!record) return;
  const [batch, opening, version, stores] = unseal(checked(CHECKPOINT, record)) as Packed;
  return { batch, opening, version, stores };
}
