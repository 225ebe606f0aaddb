import { createHash } from 'node:crypto';
import type { ObjectId } from '../object/address.js';
import { liveAt } from '../object/expiry.js';
import { decodeRecord, type SeqNo } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import { DAMAGED, type Digest, type FoldStep } from '../protocol/payloads.js';
import type { Store } from '../runtime/store.js';
import { readSlot } from './fold.js';

/** Hashes a slot's next live objects. Tombstones and expired ones are left out, as replicas reap them unevenly. */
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
