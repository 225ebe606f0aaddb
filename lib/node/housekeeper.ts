import { bucketOf } from '../object/address.js';
import { endOfLife } from '../object/feed-mark.js';
import { decodeRecord, liveAt } from '../object/record.js';
import type { ControlPlane } from '../protocol/control-plane.js';
import type { Slot } from '../protocol/messages.js';
import { chunksOf, type Operation, type Store } from '../runtime/store.js';
import { type ByteString, EVERYTHING, type Span, startingWith } from '../util/bytes.js';
import { Mutex } from '../util/mutex.js';
import { checked, entryChanges, removeObject, replaceObject, versionOf } from '../vnode/apply.js';
import { readChangeLog } from '../vnode/fold.js';
import { prefixesIn } from '../vnode/search.js';
import type { NodeStore } from './node-store.js';
import type { Writer } from './writer.js';
import * as layout from '../vnode/keys.js';

const TRIM_COUNT = 256;
const REAP_BOUNDS = { countMax: TRIM_COUNT, bytesMax: 1 << 20 };
/** Compaction rewrites the whole store, so it waits for enough removals to pay for that. */
const COMPACT_REMOVED_MIN = 2000;
const COMPACT_BYTES_PER_REMOVAL = 1024;

/** Removes the change log records, tombstones and expired objects below the watermark, which no replica needs. */
export class Housekeeper {
  /** The partitions whose expired objects were skipped, because the partition was degraded. */
  readonly #skipped = new Set<number>();
  #removed = 0;
  readonly #runs = new Mutex();

  constructor(
    private readonly nodeStore: NodeStore,
    private readonly writer: Writer,
    private readonly controlPlane: ControlPlane,
  ) {}

  countRemoved(keys: number): void {
    this.#removed += keys;
  }

  housekeep(compact: boolean): Promise<void> {
    return this.#runs.run(async () => {
      await this.#trimChangeLog();
      await this.#reapExpired();
      await this.#compact(compact);
    });
  }

  async #trimChangeLog(): Promise<void> {
    await (await this.nodeStore.forReading()).store.checkPresent?.();
    const store = await this.writer.runHousekeeping((open) => Promise.resolve(open));
    if (!this.writer.hasChangeLog) return;
    this.writer.hasChangeLog = false;
    try {
      for await (const prefix of prefixesIn(store, startingWith(layout.CHANGE_LOG), (key) =>
        key.slice(0, layout.SLOT_PREFIX_BYTES),
      )) {
        const slot = layout.slotOf(prefix);
        if (this.controlPlane.isHealthy(slot.partition)) await this.#trimSlot(slot);
        else this.writer.hasChangeLog = true;
      }
    } catch (error) {
      this.writer.hasChangeLog = true;
      throw error;
    }
  }

  async #trimSlot(slot: Slot): Promise<void> {
    for (let rest: Span | undefined = EVERYTHING; rest; ) {
      const span: Span = rest;
      rest = await this.writer.runHousekeeping((store, batch) => this.#trimStep(store, batch, slot, span));
    }
  }

  async #trimStep(store: Store, batch: Operation[], slot: Slot, span: Span): Promise<Span | undefined> {
    const { found, rest } = await readChangeLog(store, { slot, span, countMax: TRIM_COUNT });
    const replicated = found.filter(([id, seqNo]) => seqNo < this.controlPlane.watermark(bucketOf(id), slot.partition));
    if (replicated.length < found.length) this.writer.hasChangeLog = true;
    for (const [id] of replicated) batch.push({ key: layout.slotPrefix(layout.CHANGE_LOG, slot) + id });
    const deleted = replicated.filter(([, , isDelete]) => isDelete);
    const records = await store.getMany(deleted.map(([id]) => layout.objectKey(slot, id)));
    for (const [at, [id, seqNo]] of deleted.entries()) {
      const held = records[at] && decodeRecord(checked(id, records[at]));
      if (held?.seqNo === seqNo && held.siblings.length === 0) batch.push({ key: layout.objectKey(slot, id) });
    }
    this.#removed += batch.length;
    return rest;
  }

  /**
   * Removes expired objects, and the tombstones that a change feed has kept, under the same rule as other tombstones.
   * Those of a degraded partition are skipped, and are not
   * read again until one of the skipped partitions is healthy.
   */
  async #reapExpired(): Promise<void> {
    const now = this.controlPlane.now();
    const { store, cache } = await this.nodeStore.forReading();
    const isSkippedHealthy = [...this.#skipped].some((partition) => this.controlPlane.isHealthy(partition));
    if (isSkippedHealthy) this.#skipped.clear();
    const expired = { gte: isSkippedHealthy ? layout.EXPIRIES : cache.unreapedFrom, lt: layout.expiryPrefix(now + 1) };
    if (expired.gte >= expired.lt) return;
    const revisit = (key: ByteString): void => {
      if (key < cache.unreapedFrom) cache.unreapedFrom = key;
    };
    // The position advances before the pass, so that a write during the pass can move it back.
    cache.unreapedFrom = expired.lt;
    try {
      for await (const pairs of chunksOf(expired, (span) => store.readText(span, REAP_BOUNDS))) {
        const due: (readonly [string, string])[] = [];
        for (const pair of pairs) {
          const partition = layout.entryPartition(pair[1]);
          if (this.controlPlane.isHealthy(partition)) due.push(pair);
          else this.#skipped.add(partition);
        }
        if (due.length > 0) {
          await this.controlPlane.secureTime(now);
          await this.writer.runHousekeeping((open, batch) => this.#reapStep(open, batch, due, now, revisit));
        }
      }
    } catch (error) {
      revisit(expired.gte);
      throw error;
    }
  }

  async #reapStep(
    store: Store,
    batch: Operation[],
    due: readonly (readonly [string, string])[],
    now: number,
    revisit: (key: ByteString) => void,
  ): Promise<void> {
    for (const [key, value] of due) {
      const { vnode, id } = layout.parseExpiryKey(key);
      const slot = { vnode, partition: layout.entryPartition(value) };
      const [record] = await store.getMany([layout.objectKey(slot, id)]);
      const before = batch.length;
      const held = record && decodeRecord(checked(id, record));
      const keepMs = held?.mark ? this.controlPlane.keepChangesMs(bucketOf(id)) : 0;
      if (!held || liveAt(held, now)) {
        batch.push({ key });
      } else if (held.mark && endOfLife(held) + keepMs > now) {
        // The feed's retention has been raised since the record was written.
        const version = versionOf(id, slot.partition, { ...held, mark: { ...held.mark, keepMs } });
        replaceObject(batch, vnode, version, entryChanges(held, version));
      } else {
        removeObject(batch, slot, id, record, this.controlPlane.watermark(bucketOf(id), slot.partition));
      }
      // The key stayed: either the watermark has yet to pass the object, or the object has a different expiry key.
      if (!batch.slice(before).some((operation) => operation.key === key)) revisit(key);
    }
    this.#removed += batch.length;
  }

  async #compact(always: boolean): Promise<void> {
    if (!always && this.#removed < COMPACT_REMOVED_MIN) return;
    const { store } = await this.nodeStore.forReading();
    if (!always && this.#removed * COMPACT_BYTES_PER_REMOVAL < (await store.sizeBytes())) return;
    this.#removed = 0;
    await store.compact();
  }
}
