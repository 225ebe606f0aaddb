import { createHash } from 'node:crypto';
import type { Span } from '../index/span.js';
import { liveAt } from '../object/expiry.js';
import type { ObjectId } from '../object/id.js';
import { decodeRecord, type Stamp } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { Store } from '../runtime/store.js';
import { type FoldStep, readSlot } from './fold.js';

/** Stands for the stamp of a record that fails its checksum. */
export const DAMAGED: Stamp = -1;

export interface Digest {
  readonly hash: string;
  readonly hasDamage: boolean;
  /** How many records were read. */
  readonly count: number;
  /** The objects behind the hash, if they were asked for. */
  readonly listed: readonly (readonly [ObjectId, Stamp])[];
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
  const stamps: [ObjectId, Stamp][] = [];
  for (const [id, record] of found) {
    if (!isIntact(id, record)) {
      stamps.push([id, DAMAGED]);
    } else if (wanted(id)) {
      const object = decodeRecord(record);
      if (liveAt(object, now)) stamps.push([id, object.stamp]);
    }
  }
  const hash = createHash('sha256').update(JSON.stringify(stamps)).digest('base64');
  const hasDamage = stamps.some(([, stamp]) => stamp === DAMAGED);
  return { hash, hasDamage, count: found.length, listed: list ? stamps : [], rest };
}
