import { type Span, startingWith } from '../index/span.js';
import { bucketOf } from '../object/id.js';
import { decodeRecord, isLive } from '../object/record.js';
import type { Operation, Store } from '../runtime/store.js';
import { checked } from '../vnode/apply.js';
import { EVERY_ID, readLog } from '../vnode/fold.js';
import { LOG, objectKey, SLOT_PREFIX_BYTES, type Slot, slotOf, slotPrefix } from '../vnode/keys.js';
import { prefixesIn } from '../vnode/survey.js';
import type { Authority } from './authority.js';
import type { Volume } from './volume.js';
import type { Writer } from './writer.js';

const TRIM_COUNT = 256;
/** Compaction rewrites the whole store, so it waits for enough removals to pay for that. */
const COMPACT_REMOVED_MIN = 2000;
const COMPACT_BYTES_PER_REMOVAL = 1024;

/** Forgets what no replica can need any more: log records and tombstones below the watermark. */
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
    const done = this.#tidying.then(() => this.#trimLog()).then(() => this.#compact(compact));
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
      if (held?.stamp === stamp && !isLive(held)) batch.push({ key: objectKey(slot, id) });
    }
    this.#removed += batch.length;
    return rest;
  }

  async #compact(always: boolean): Promise<void> {
    if (!always && this.#removed < COMPACT_REMOVED_MIN) return;
    const { store } = await this.#volume.forReading();
    if (!always && this.#removed * COMPACT_BYTES_PER_REMOVAL < (await store.sizeBytes())) return;
    this.#removed = 0;
    await store.compact();
  }
}
