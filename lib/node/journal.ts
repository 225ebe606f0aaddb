import { bucketOf } from '../object/address.js';
import { seal, unseal } from '../object/sealed.js';
import type { Checkpoint, ControlPlane } from '../protocol/control-plane.js';
import { chunksOf, type Operation, type Store, StoreError } from '../runtime/store.js';
import { type ByteString, startingWith } from '../util/bytes.js';
import { checked } from '../vnode/apply.js';
import { changeLogRecord } from '../vnode/fold.js';
import type { ObjectChange } from '../vnode/intersect.js';

const BATCH = 'b';
export const JOURNAL = 'j';
/** A key that is written once, with the first checkpoint. A store that has lost its earliest batches lacks it. */
const ORIGIN = 'i';

/** How much of the journal to empty into the change log: all, or all but the writes that are still under way. */
export type SpillExtent = 'all' | 'finished';

/** What one batch added to the journal. */
interface JournalRecord {
  readonly key: ByteString;
  readonly changes: readonly ObjectChange[];
  readonly bytes: number;
}

/** Once the journal holds about this many bytes, it is due to be emptied into the change log. */
const PENDING_BYTES_MAX = 256 * 1024;
/** At most this much of the journal is kept back for writes that are still under way. */
const WAITING_BYTES_MAX = PENDING_BYTES_MAX / 4;
const CHANGE_BYTES = 48;
const BATCH_DIGITS = 14;

function numbered(area: string, batch: number): ByteString {
  return area + batch.toString(16).padStart(BATCH_DIGITS, '0');
}

/**
 * The key that a batch writes, and that the next batch deletes. It names the store, because replicas number their
 * batches alike: a batch would otherwise delete the mark that shows a log or a table to be another node's.
 * In format 1 the key has only the number.
 */
function markOf(batch: number, storeId: string): ByteString {
  return numbered(BATCH, batch) + storeId;
}

/**
 * Remembers which objects each batch changed, so that a catch-up can copy only those.
 *
 * A batch lists its objects in one journal record. By the time the journal is emptied, nearly all of them have reached
 * every replica and can be forgotten. The rest, and tombstones, move to the change log, which is kept by partition. So
 * a healthy write pays for no change log record, and for no later removal of one.
 */
export class Journal {
  #batches: number;
  #mark: ByteString;
  readonly #records: JournalRecord[] = [];
  #pendingBytes = 0;
  /** The checkpoint of the latest batch. */
  checkpoint: Checkpoint | undefined;

  constructor(
    private readonly storeId: string,
    batches = 0,
    mark: ByteString = markOf(batches, storeId),
  ) {
    this.#batches = batches;
    this.#mark = mark;
  }

  /** Reads a store's journal, and throws unless this is the expected store with none of its batches missing. */
  static async recover(store: Store, storeId: string, batchesMin: number): Promise<Journal> {
    // Each batch replaces the previous batch's mark with its own, so a batch that was lost leaves two marks.
    const { pairs: marks } = await store.readText(startingWith(BATCH), { countMax: 2, bytesMax: 1024 });
    const [mark] = marks[0] ?? [];
    if (mark === undefined || marks.some(([, owner]) => owner !== storeId))
      throw new StoreError('damaged', 'it is not the store that this node wrote');
    if (marks.length > 1) throw new StoreError('damaged', 'batches are missing from the middle of its log');
    const batches = Number.parseInt(mark.slice(BATCH.length, BATCH.length + BATCH_DIGITS), 16);
    const journal = new Journal(storeId, batches, mark);
    if (!(journal.batches >= batchesMin)) throw new StoreError('damaged', 'its latest writes are missing');
    const [checkpoint, [origin]] = await Promise.all([readCheckpoint(store), store.getMany([ORIGIN])]);
    if (checkpoint && !origin) throw new StoreError('damaged', 'its earliest writes are missing');
    if (origin && checkpoint?.batch !== journal.batches)
      throw new StoreError('damaged', 'its files are from different times');
    journal.checkpoint = checkpoint;
    const bounds = { countMax: 1024, bytesMax: 1 << 20 };
    for await (const pairs of chunksOf(startingWith(JOURNAL), (span) => store.readBytes(span, bounds))) {
      for (const [found, value] of pairs) journal.#remember(found, unseal(checked(found, value)) as ObjectChange[]);
    }
    return journal;
  }

  /** How many batches the store has been given. */
  get batches(): number {
    return this.#batches;
  }

  get isFull(): boolean {
    return this.#pendingBytes > PENDING_BYTES_MAX;
  }

  /** Appends a batch's mark, journal record and checkpoint. If the batch then fails, recover a new journal. */
  endBatch(batch: Operation[], changes: readonly ObjectChange[], checkpoint: Checkpoint): void {
    batch.push({ key: this.#mark });
    this.#batches += 1;
    this.#mark = markOf(this.#batches, this.storeId);
    batch.push({ key: this.#mark, value: this.storeId });
    if (changes.length > 0) {
      const key = numbered(JOURNAL, this.#batches);
      batch.push({ key, value: seal(key, changes) });
      this.#remember(key, changes);
    }
    if (!this.checkpoint) batch.push({ key: ORIGIN, value: String(this.#batches) });
    this.checkpoint = checkpoint;
    batch.push(checkpointRecord(this.#batches, checkpoint));
  }

  /**
   * Appends the operations that empty the journal, and returns whether they add to the change log. With `'finished'`,
   * the records of writes that are still under way stay, or they would enter the change log only to be trimmed at once.
   */
  spill(batch: Operation[], controlPlane: ControlPlane, extent: SpillExtent): boolean {
    const spilled = this.#records.splice(0, extent === 'all' ? Infinity : this.#firstWaiting(controlPlane));
    const isLogged = (change: ObjectChange): boolean => change[3] || !isReplicated(change, controlPlane);
    const logged = spilled.flatMap(({ changes }) => changes.filter(isLogged));
    for (const [vnode, partition, seqNo, deleted, id] of logged)
      batch.push(changeLogRecord({ vnode, partition }, [id, seqNo, deleted]));
    for (const { key, bytes } of spilled) {
      batch.push({ key });
      this.#pendingBytes -= bytes;
    }
    return logged.length > 0;
  }

  /** The first record that may stay. All later ones stay too, so that changes reach the change log in order. */
  #firstWaiting(controlPlane: ControlPlane): number {
    const isUnderWay = (change: ObjectChange): boolean =>
      !isReplicated(change, controlPlane) && controlPlane.isHealthy(change[1]);
    let first = this.#records.length;
    for (let at = first - 1, bytes = 0; at >= 0; at--) {
      const record = this.#records[at]!;
      bytes += record.bytes;
      if (bytes > WAITING_BYTES_MAX) break;
      if (record.changes.some(isUnderWay)) first = at;
    }
    return first;
  }

  #remember(key: ByteString, changes: readonly ObjectChange[]): void {
    const bytes = changes.reduce((sum, change) => sum + CHANGE_BYTES + change[4].length, 0);
    this.#records.push({ key, changes, bytes });
    this.#pendingBytes += bytes;
  }
}

/** Whether the write has reached every replica. */
function isReplicated([, partition, seqNo, , id]: ObjectChange, controlPlane: ControlPlane): boolean {
  return seqNo < controlPlane.watermark(bucketOf(id), partition);
}

// Each batch records how far every store had got, so that after a crash the stores can be checked against each other.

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
