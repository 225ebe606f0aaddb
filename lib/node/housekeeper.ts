import { beyond, type Span, startingWith } from '../index/span.js';
import { liveAt } from '../object/expiry.js';
import { bucketOf } from '../object/id.js';
import { decodeRecord } from '../object/record.js';
import type { Operation, Store } from '../runtime/store.js';
import { checked, removeObject } from '../vnode/apply.js';
import { entryPartition } from '../vnode/entry.js';
import { EVERY_ID, readLog } from '../vnode/fold.js';
import {
  EXPIRIES,
  expiryPrefix,
  LOG,
  objectKey,
  parseExpiryKey,
  SLOT_PREFIX_BYTES,
  type Slot,
  slotOf,
  slotPrefix,
} from '../vnode/keys.js';
import { prefixesIn } from '../vnode/survey.js';
import type { Authority } from './authority.js';
import type { Volume } from './volume.js';
import type { Writer } from './writer.js';

const TRIM_COUNT = 256;
/** Compaction rewrites the whole store, so it waits for enough removals to pay for that. */
const COMPACT_REMOVED_MIN = 2000;
const COMPACT_BYTES_PER_REMOVAL = 1024;

/** Forgets what no replica can need any more: log records, tombstones and expired objects below the watermark. */
export class Housekeeper {
  readonly #volume: Volume;
  readonly #writer: Writer;
  readonly #authority: Authority;
  #removed = 0;
  #tidying: Promise<unknown> = Promise.resolve();

  constructor(volume: Volume, writer: Writer, authority: Authority) {
    this.#volume = volume;
    this.#writer = writer;
    this.#authority = authority;
  }

  countRemoved(keys: number): void {
    this.#removed += keys;
  }

  tidy(compact: boolean): Promise<void> {
    const done = this.#tidying
      .then(() => this.#trimLog())
      .then(() => this.#reapExpired())
      .then(() => this.#compact(compact));
    this.#tidying = done.catch(() => {});
    return done;
  }

  async #trimLog(): Promise<void> {
    await (await this.#volume.forReading()).store.checkPresent?.();
    const store = await this.#writer.alone((open) => Promise.resolve(open));
    if (!this.#writer.hasLog) return;
    this.#writer.hasLog = false;
    try {
      for await (const prefix of prefixesIn(store, startingWith(LOG), (key) => key.slice(0, SLOT_PREFIX_BYTES))) {
        const slot = slotOf(prefix);
        if (this.#authority.isWhole(slot.partition)) await this.#trimSlot(slot);
        else this.#writer.hasLog = true;
      }
    } catch (error) {
      this.#writer.hasLog = true;
      throw error;
    }
  }

  async #trimSlot(slot: Slot): Promise<void> {
    for (let rest: Span | undefined = EVERY_ID; rest; ) {
      const span: Span = rest;
      // Unsynced: if this batch is lost, it is simply done again.
      rest = await this.#writer.alone((store, batch) => this.#trimStep(store, batch, slot, span), false);
    }
  }

  async #trimStep(store: Store, batch: Operation[], slot: Slot, span: Span): Promise<Span | undefined> {
    const { found, rest } = await readLog(store, { slot, span, countMax: TRIM_COUNT });
    const settled = found.filter(([id, stamp]) => stamp < this.#authority.watermark(bucketOf(id), slot.partition));
    if (settled.length < found.length) this.#writer.hasLog = true;
    for (const [id] of settled) batch.push({ key: slotPrefix(LOG, slot) + id });
    const deleted = settled.filter(([, , isDelete]) => isDelete);
    const records = await store.getMany(deleted.map(([id]) => objectKey(slot, id)));
    for (const [at, [id, stamp]] of deleted.entries()) {
      const held = records[at] && decodeRecord(checked(id, records[at]));
      if (held?.stamp === stamp && held.siblings.length === 0) batch.push({ key: objectKey(slot, id) });
    }
    this.#removed += batch.length;
    return rest;
  }

  /** An expired object is as good as a tombstone, and goes on the same terms. */
  async #reapExpired(): Promise<void> {
    const now = this.#authority.now();
    const { store } = await this.#volume.forReading();
    for (let span: Span | undefined = { gte: EXPIRIES, lt: expiryPrefix(now + 1) }; span; ) {
      const { pairs, more } = await store.readText(span, { countMax: TRIM_COUNT, bytesMax: 1 << 20 });
      const due = pairs.filter(([, value]) => this.#authority.isWhole(entryPartition(value)));
      if (due.length > 0) await this.#authority.secureTime(now);
      if (due.length > 0) await this.#writer.alone((open, batch) => this.#reapStep(open, batch, due, now), false);
      span = more ? beyond(span, pairs.at(-1)![0]) : undefined;
    }
  }

  async #reapStep(
    store: Store,
    batch: Operation[],
    due: readonly (readonly [string, string])[],
    now: number,
  ): Promise<void> {
    for (const [key, value] of due) {
      const { vnode, id } = parseExpiryKey(key);
      const slot = { vnode, partition: entryPartition(value) };
      const [record] = await store.getMany([objectKey(slot, id)]);
      if (!record || liveAt(decodeRecord(checked(id, record)), now)) batch.push({ key });
      else removeObject(batch, slot, id, record, this.#authority.watermark(bucketOf(id), slot.partition));
    }
    this.#removed += batch.length;
  }

  async #compact(always: boolean): Promise<void> {
    if (!always && this.#removed < COMPACT_REMOVED_MIN) return;
    const { store } = await this.#volume.forReading();
    if (!always && this.#removed * COMPACT_BYTES_PER_REMOVAL < (await store.sizeBytes())) return;
    this.#removed = 0;
    await store.compact();
  }
}
