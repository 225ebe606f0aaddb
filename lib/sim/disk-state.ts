import type { ByteString } from '../util/bytes.js';
import type { Span } from '../util/span.js';
import type { Chunk, Operation, ReadBounds } from '../runtime/store.js';

type Value = string | Uint8Array;

/** How many synced batches stay in the log. Earlier ones count as moved to tables. */
const LOG_BATCHES_MAX = 64;

/** What one store's files hold, and which of that a power cut would undo. */
export class DiskState {
  readonly #values = new Map<ByteString, Value>();
  readonly #keys: ByteString[] = [];
  /** For each batch in the log, oldest first, the operations that undo it. */
  readonly #log: Operation[][] = [];
  #unsynced = 0;
  /** How many batches have been written since the control file last was. */
  sinceSave = 0;
  /** The file beside the store, which holds its saved term filter. */
  sidecar: Uint8Array | undefined;

  /** How many batches have been written since the last sync. */
  get unsynced(): number {
    return this.#unsynced;
  }

  get(key: ByteString): Value | undefined {
    return this.#values.get(key);
  }

  read({ gte, lt }: Span, { countMax, bytesMax, reverse }: ReadBounds): Chunk<Value> {
    const [first, end] = [this.#rank(gte), this.#rank(lt)];
    const pairs: [ByteString, Value][] = [];
    for (let bytes = 0; pairs.length < Math.min(countMax, end - first) && bytes <= bytesMax; ) {
      const key = this.#keys[reverse ? end - 1 - pairs.length : first + pairs.length]!;
      const value = this.#values.get(key)!;
      pairs.push([key, value]);
      bytes += key.length + value.length;
    }
    return { pairs, more: pairs.length < end - first };
  }

  write(operations: readonly Operation[]): void {
    this.#log.push(operations.map(({ key, value }) => ({ key, value: this.#set(key, value) })).reverse());
    this.#unsynced += 1;
    this.sinceSave += 1;
  }

  sync(): void {
    this.#unsynced = 0;
    this.#log.splice(0, this.#log.length - LOG_BATCHES_MAX);
  }

  /** LevelDB turns its log into a synced table as it opens. */
  recover(): void {
    this.#unsynced = this.#log.length = 0;
  }

  /**
   * Cuts batches off the end of the log, synced or not, and returns how many went. LevelDB drops a torn record whole, so
   * a log that is cut within a batch loses that batch.
   */
  loseTail(batches: number): number {
    const lost = this.#log.splice(Math.max(0, this.#log.length - batches)).reverse();
    for (const { key, value } of lost.flat()) this.#set(key, value);
    this.#unsynced = Math.max(0, this.#unsynced - lost.length);
    return lost.length;
  }

  copy(): DiskState {
    const copy = new DiskState();
    for (const key of this.#keys) copy.#set(key, this.#values.get(key));
    copy.sidecar = this.sidecar;
    return copy;
  }

  #set(key: ByteString, value: Value | undefined): Value | undefined {
    const old = this.#values.get(key);
    if (value === undefined) this.#values.delete(key);
    else this.#values.set(key, value);
    if (old === undefined && value !== undefined) this.#keys.splice(this.#rank(key), 0, key);
    if (old !== undefined && value === undefined) this.#keys.splice(this.#rank(key), 1);
    return old;
  }

  /** How many keys are below this one. */
  #rank(key: ByteString): number {
    let [low, high] = [0, this.#keys.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#keys[middle]! < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
