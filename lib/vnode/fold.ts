// Walks over one slot's objects or change log in steps, for copying, counting and comparing replicas.
import { createHash } from 'node:crypto';
import type { ObjectId } from '../object/address.js';
import { isRetained } from '../object/feed-mark.js';
import { decodeRecord, type SeqNo } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import {
  DAMAGED,
  type Digest,
  type Folded,
  type FoldStep,
  type Slot,
  type StoredRecord,
} from '../protocol/messages.js';
import type { Operation, Store } from '../runtime/store.js';
import { beyond, prefixed, type Span } from '../util/bytes.js';
import { checked } from './apply.js';
import { CHANGE_LOG, objectKey, OBJECTS, SLOT_PREFIX_BYTES, slotPrefix } from './keys.js';

export type ChangeLogRecord = readonly [id: ObjectId, seqNo: SeqNo, deleted: boolean];

/** Whether an object belongs to the replication group that a step is for. */
type Wanted = (id: ObjectId) => boolean;

const STEP_BYTES_MAX = 1 << 20;
/** The change log does not know how large its objects are, so they are fetched a few at a time. */
export const FETCH_COUNT = 8;

/** Reads a slot's next records as they are stored, tombstones included, without verifying their checksums. */
export async function readSlot(store: Store, { slot, span, countMax }: FoldStep): Promise<Folded<StoredRecord>> {
  const bounds = { countMax, bytesMax: STEP_BYTES_MAX };
  const { pairs, more } = await store.readBytes(prefixed(slotPrefix(OBJECTS, slot), span), bounds);
  const found = pairs.map(([key, record]): StoredRecord => [key.slice(SLOT_PREFIX_BYTES), record]);
  return { found, rest: more ? beyond(span, found.at(-1)![0]) : undefined };
}

/** The change log has a record for each object that some replica may lack, and for each unreaped tombstone. */
export function changeLogRecord(slot: Slot, [id, seqNo, deleted]: ChangeLogRecord): Operation {
  return { key: slotPrefix(CHANGE_LOG, slot) + id, value: String(deleted ? -seqNo : seqNo) };
}

export async function readChangeLog(store: Store, step: FoldStep): Promise<Folded<ChangeLogRecord>> {
  const bounds = { countMax: step.countMax, bytesMax: STEP_BYTES_MAX };
  const { pairs, more } = await store.readText(prefixed(slotPrefix(CHANGE_LOG, step.slot), step.span), bounds);
  const found = pairs.map(
    ([key, value]): ChangeLogRecord => [key.slice(SLOT_PREFIX_BYTES), Math.abs(Number(value)), value[0] === '-'],
  );
  return { found, rest: more ? beyond(step.span, found.at(-1)![0]) : undefined };
}

/** The next `wanted` objects, each in its present version. */
export async function fold(store: Store, step: FoldStep, wanted: Wanted): Promise<Folded<StoredRecord>> {
  const { slot, since } = step;
  if (since === undefined) {
    const { found, rest } = await readSlot(store, step);
    return { found: found.filter(([id, record]) => checked(id, record) && wanted(id)), rest };
  }
  const logged = await readChanged(store, step, since);
  const ids = logged.found.map(([id]) => id).filter(wanted);
  const found: StoredRecord[] = [];
  for (let at = 0, bytes = 0; at < ids.length; at += FETCH_COUNT) {
    if (bytes > STEP_BYTES_MAX) return { found, rest: beyond(step.span, ids[at - 1]!) };
    const some = ids.slice(at, at + FETCH_COUNT);
    const records = await store.getMany(some.map((id) => objectKey(slot, id)));
    for (const [index, record] of records.entries()) {
      if (record) found.push([some[index]!, checked(some[index]!, record)]);
      bytes += record?.length ?? 0;
    }
  }
  return { found, rest: logged.rest };
}

/** How many objects the same step of a fold would find. */
export async function countFold(
  store: Store,
  step: FoldStep,
  wanted: Wanted,
): Promise<{ count: number; rest: Span | undefined }> {
  const { found, rest } =
    step.since === undefined ? await readSlot(store, step) : await readChanged(store, step, step.since);
  return { count: found.filter(([id]) => wanted(id)).length, rest };
}

async function readChanged(store: Store, step: FoldStep, since: SeqNo): Promise<Folded<ChangeLogRecord>> {
  const { found, rest } = await readChangeLog(store, step);
  // A damaged sequence number reads as NaN, and the negated comparison keeps its record.
  return { found: found.filter(([, seqNo]) => !(seqNo < since)), rest };
}

/** Hashes a slot's next records. Those that may be reaped are left out, since replicas reap them at different times. */
export async function digest(
  store: Store,
  step: FoldStep,
  wanted: Wanted,
  { list, now }: { readonly list: boolean; readonly now: number },
  keepMsOf: (id: ObjectId) => number,
): Promise<Digest> {
  const { found, rest } = await readSlot(store, step);
  const seqNos: [ObjectId, SeqNo][] = [];
  for (const [id, record] of found) {
    if (!isIntact(id, record)) {
      seqNos.push([id, DAMAGED]);
    } else if (wanted(id)) {
      const object = decodeRecord(record);
      if (isRetained(object, now, object.mark ? keepMsOf(id) : 0)) seqNos.push([id, object.seqNo]);
    }
  }
  const hash = createHash('sha256').update(JSON.stringify(seqNos)).digest('base64');
  const hasDamage = seqNos.some(([, seqNo]) => seqNo === DAMAGED);
  return { hash, hasDamage, count: found.length, listed: list ? seqNos : [], rest };
}
