import type { ByteString } from '../bytes.js';
import { beyond, type Span, startingWith } from '../index/span.js';
import { bucketOf } from '../object/id.js';
import { seal, unseal } from '../object/sealed.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import { checked } from '../vnode/apply.js';
import type { Changed } from '../vnode/changes.js';
import { logRecord } from '../vnode/fold.js';
import type { Authority } from './authority.js';
import { readWitness, type Witness, witnessRecord } from './witness.js';

const BATCH = 'b';
const JOURNAL = 'j';
/** Written once, with the first witness. A store that has lost its earliest batches lacks it. */
const ORIGIN = 'i';

export type Note = Changed;

/** Past this much, in rough bytes, the journal is due to be emptied into the log. */
const PENDING_BYTES_MAX = 256 * 1024;
const NOTE_BYTES = 48;

function numbered(area: string, batch: number): ByteString {
  return area + batch.toString(16).padStart(14, '0');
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
  #keys: ByteString[] = [];
  #notes: Note[] = [];
  #pendingBytes = 0;
  /** What the latest batch recorded of the cluster. */
  witness: Witness | undefined;

  constructor(storeId: string, batches = 0) {
    this.#storeId = storeId;
    this.#batches = batches;
  }

  /** Reads a store's journal, and throws unless this is the expected store with none of its batches missing. */
  static async recover(store: Store, storeId: string, batchesMin: number): Promise<Journal> {
    // Each batch replaces its predecessor's number with its own, so a batch that vanished leaves two behind.
    const { pairs: marks } = await store.readText(startingWith(BATCH), { countMax: 2, bytesMax: 1024 });
    if (marks.length > 1) throw new StoreError('damaged', 'batches are missing from the middle of its log');
    const [key, owner] = marks[0] ?? [];
    if (owner !== storeId) throw new StoreError('damaged', 'it is not the store that this node wrote');
    const journal = new Journal(storeId, Number.parseInt(key!.slice(BATCH.length), 16));
    if (!(journal.batches >= batchesMin)) throw new StoreError('damaged', 'its latest writes are missing');
    const [witness, [origin]] = await Promise.all([readWitness(store), store.getMany([ORIGIN])]);
    if (witness && !origin) throw new StoreError('damaged', 'its earliest writes are missing');
    if (origin && witness?.batch !== journal.batches)
      throw new StoreError('damaged', 'its files are from different times');
    journal.witness = witness;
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

  get isEmpty(): boolean {
    return this.#keys.length === 0;
  }

  get isFull(): boolean {
    return this.#pendingBytes > PENDING_BYTES_MAX;
  }

  /** Ends a batch with its number, notes and witness. If the batch then fails, this journal is spent: recover another. */
  seal(batch: Operation[], notes: readonly Note[], witness: Witness): void {
    batch.push({ key: numbered(BATCH, this.#batches) });
    this.#batches += 1;
    batch.push({ key: numbered(BATCH, this.#batches), value: this.#storeId });
    if (notes.length > 0) {
      const key = numbered(JOURNAL, this.#batches);
      batch.push({ key, value: seal(key, notes) });
      this.#remember(key, notes);
    }
    if (!this.witness) batch.push({ key: ORIGIN, value: String(this.#batches) });
    this.witness = witness;
    batch.push(witnessRecord(this.#batches, witness));
  }

  /** Appends what empties the journal, and returns whether that adds to the log. */
  spill(batch: Operation[], authority: Authority): boolean {
    const before = batch.length;
    for (const [vnode, partition, stamp, deleted, id] of this.#notes) {
      if (!deleted && stamp < authority.watermark(bucketOf(id), partition)) continue;
      batch.push(logRecord({ vnode, partition }, [id, stamp, deleted]));
    }
    const logged = batch.length > before;
    for (const key of this.#keys) batch.push({ key });
    this.#keys = [];
    this.#notes = [];
    this.#pendingBytes = 0;
    return logged;
  }

  #remember(key: ByteString, notes: readonly Note[]): void {
    this.#keys.push(key);
    for (const note of notes) {
      this.#notes.push(note);
      this.#pendingBytes += NOTE_BYTES + note[4].length;
    }
  }
}
