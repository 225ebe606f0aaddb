// Each batch records what its node knew of the cluster. After a crash, the stores so vouch for one another.
import { seal, unseal } from '../object/sealed.js';
import type { Operation, Store } from '../runtime/store.js';
import { checked } from '../vnode/apply.js';

/**
 * It sorts before every other key, and ends each batch. So LevelDB's manifest, which lists each table's first key with
 * its sequence number, shows how far the tables go.
 */
const WITNESS = 'a';

/** How far one store had got: the last batch that others relied on, and the last that was synced. */
export type StoreProgress = readonly [storeId: string, batches: number, syncedBatches: number];

export interface Witness {
  /** The metadata that was on disk. A store that names a later version is ahead of the metadata. */
  readonly opening: string;
  readonly version: number;
  /** A store with fewer batches than another's witness gives it has lost writes. */
  readonly stores: readonly StoreProgress[];
}

/** What a store that has been opened says of itself. */
export interface Testimony {
  readonly batches: number;
  readonly witness: Witness | undefined;
}

type Packed = [batch: number, opening: string, version: number, stores: Witness['stores']];

export function witnessRecord(batch: number, { opening, version, stores }: Witness): Operation {
  return { key: WITNESS, value: seal(WITNESS, [batch, opening, version, stores] satisfies Packed) };
}

/** Undefined for a store of format 1 that has had no batch since. */
export async function readWitness(store: Store): Promise<(Witness & { readonly batch: number }) | undefined> {
  const [record] = await store.getMany([WITNESS]);
  if (!record) return;
  const [batch, opening, version, stores] = unseal(checked(WITNESS, record)) as Packed;
  return { batch, opening, version, stores };
}
