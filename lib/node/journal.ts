import { bucketOf } from '../object/address.js';
import { seal, unseal } from '../object/sealed.js';
import type { Checkpoint, ControlPlane } from '../protocol/control-plane.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import type { ByteString } from '../util/bytes.js';
import { beyond, type Span, startingWith } from '../util/span.js';
import { checked } from '../vnode/apply.js';
import { changeLogRecord } from '../vnode/fold.js';
import type { Changed } from '../vnode/recent-writes.js';
import { checkpointRecord, readCheckpoint } from './checkpoint.js';

const BATCH = 'b';
export const JOURNAL = 'j';
/** Written once, with the first witness. A store that has lost its earliest batches lacks it. */
const ORIGIN = 'i';

export type Note = Changed;

/** How much of the journal to empty into the log. */
export type SpillExtent = 'all' | 'settled';

/** What one batch added to the journal. */
interface JournalRecord {
  readonly key: ByteString;
  readonly notes: readonly Note[];
  readonly bytes: number;
}

/** Past this much, in rough bytes, the journal is due to be emptied into the log. */
const PENDING_BYTES_MAX = 256 * 1024;
/** At most this much of it waits for writes that are still under way. */
const WAITING_BYTES_MAX = PENDING_BYTES_MAX / 4;
const NOTE_BYTES = 48;
const BATCH_DIGITS = 14;

function numbered(area: string, batch: number): ByteString {
  return area + batch.toString(16).padStart(BATCH_DIGITS, '0');
}

/**
 * The key that a batch leaves, and that the next one deletes. It names the store, because replicas count alike: a batch
 * would otherwise delete the mark that shows a log or a table to be another node's. Format 1 has only the number.
 */
function markOf(batch: number, storeId: string): ByteString {
  return numbered(BATCH, batch) + storeId;
}

/**
 * Remembers which objects each batch changed, so that a sync can copy only those.
 *
 * A batch lists its objects in one journal record. By the time the journal is emptied nearly all of them have
 * reached every replica and can be forgotten. The rest, and tombstones, move to the log, which is kept by
 * partition. So a healthy write pays for no log record, and for no later removal of one.
 */
export class Journal {
  readonly #storeId: string;
  #batches: number;
  #mark: ByteString;
  readonly #records: JournalRecord[] = [];
  #pendingBytes = 0;
  /** What the latest batch recorded of the cluster. */
  checkpoint: Checkpoint | undefined;

  constructor(storeId: string, batches = 0, mark: ByteString = markOf(batches, storeId)) {
    this.#storeId = storeId;
    this.#batches = batches;
    this.#mark = mark;
  }

  /** Reads a store's journal, and throws unless this is the expected store with none of its batches missing. */
  static async recover(store: Store, storeId: string, batchesMin: number): Promise<Journal> {
    // Each batch replaces its predecessor's number with its own, so a batch that vanished leaves two behind.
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
    for (let span: Span | undefined = startingWith(JOURNAL); span; ) {
      const { pairs, more } = await store.readBytes(span, { countMax: 1024, bytesMax: 1 << 20 });
      for (const [found, value] of pairs) journal.#remember(found, unseal(checked(found, value)) as Note[]);
      span = more ? beyond(span, pairs.at(-1)![0]) : undefined;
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

  /** Ends a batch with its number, notes and witness. If the batch then fails, this journal is spent: recover another. */
  seal(batch: Operation[], notes: readonly Note[], checkpoint: Checkpoint): void {
    batch.push({ key: this.#mark });
    this.#batches += 1;
    this.#mark = markOf(this.#batches, this.#storeId);
    batch.push({ key: this.#mark, value: this.#storeId });
    if (notes.length > 0) {
      const key = numbered(JOURNAL, this.#batches);
      batch.push({ key, value: seal(key, notes) });
      this.#remember(key, notes);
    }
    if (!this.checkpoint) batch.push({ key: ORIGIN, value: String(this.#batches) });
    this.checkpoint = checkpoint;
    batch.push(checkpointRecord(this.#batches, checkpoint));
  }

  /**
   * Appends what empties the journal, and returns whether that adds to the log. With `'settled'`, the latest records
   * stay if their writes are still under way, since those would otherwise be logged only to be trimmed a moment later.
   */
  spill(batch: Operation[], controlPlane: ControlPlane, extent: SpillExtent): boolean {
    const spilled = this.#records.splice(0, extent === 'all' ? Infinity : this.#firstWaiting(controlPlane));
    const before = batch.length;
    for (const { notes } of spilled) {
      for (const note of notes) {
        const [vnode, partition, seqNo, deleted, id] = note;
        if (deleted || !isSettled(note, controlPlane))
          batch.push(changeLogRecord({ vnode, partition }, [id, seqNo, deleted]));
      }
    }
    const logged = batch.length > before;
    for (const { key, bytes } of spilled) {
      batch.push({ key });
      this.#pendingBytes -= bytes;
    }
    return logged;
  }

  /** Where the records that may stay begin. All later ones stay too, so that an object's notes reach the log in order. */
  #firstWaiting(controlPlane: ControlPlane): number {
    const isUnderWay = (note: Note): boolean => !isSettled(note, controlPlane) && controlPlane.isHealthy(note[1]);
    let first = this.#records.length;
    for (let at = first - 1, bytes = 0; at >= 0; at--) {
      const record = this.#records[at]!;
      bytes += record.bytes;
      if (bytes > WAITING_BYTES_MAX) break;
      if (record.notes.some(isUnderWay)) first = at;
    }
    return first;
  }

  #remember(key: ByteString, notes: readonly Note[]): void {
    const bytes = notes.reduce((sum, note) => sum + NOTE_BYTES + note[4].length, 0);
    this.#records.push({ key, notes, bytes });
    this.#pendingBytes += bytes;
  }
}

/** Whether the write has reached every replica. */
function isSettled([, partition, seqNo, , id]: Note, controlPlane: ControlPlane): boolean {
  return seqNo < controlPlane.watermark(bucketOf(id), partition);
}
