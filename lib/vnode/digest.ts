import { createHash } from 'node:crypto';
import type { Span } from '../util/span.js';
import { liveAt } from '../object/expiry.js';
import type { ObjectId } from '../object/address.js';
import { decodeRecord, type SeqNo } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { Store } from '../runtime/store.js';
import { type FoldStep, readSlot } from './fold.js';

/** Stands for the stamp of a record that fails its checksum. */
export const DAMAGED: SeqNo = -1;

export interface Digest {
  readonly hash: string;
  readonly hasDamage: boolean;
  /** How many records were read. */
  readonly count: number;
  /** The objects behind the hash, if they were asked for. */
  readonly listed: readonly (readonly [ObjectId, SeqNo])[];
  readonly rest: Span | undefined;
}

/** Sums up a slot's next live objects. Replicas reap the others at different times. */
export async function digest(
  store: Store,
  step: FoldStep,
  wanted: (id: ObjectId) => boolean,
  { list, now }: { readonly list: boolean; readonly now: number },
): Promise<Digest> {
  const { found, rest } = await readSlot(store, step);
  const seqNos: [ObjectId, SeqNo][] = [];
  for (const [id, record] of found) {
    if (!isIntact(id, record)) {
      seqNos.push([id, DAMAGED]);
    } else if (wanted(id)) {
      const object = decodeRecord(record);
      if (liveAt(object, now)) seqNos.push([id, object.seqNo]);
    }
  }
  const hash = createHash('sha256').update(JSON.stringify(seqNos)).digest('base64');
  const hasDamage = seqNos.some(([, seqNo]) => seqNo === DAMAGED);
  return { hash, hasDamage, count: found.length, listed: list ? seqNos : [], rest };
}
