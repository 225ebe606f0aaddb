import type { NodeName } from '../ring/ring.js';
import type { Random } from '../runtime/runtime.js';
import type { Chunk, Operation, ReadBounds } from '../runtime/store.js';
import type { ByteString, Span } from '../util/bytes.js';
import { rank } from './checker/search.js';

/** How many earlier versions of the control file are kept, so that one can be put back. */
const CONTROL_FILES_KEPT = 64;

/** A copy of a node's directory. */
export interface NodeFiles {
  readonly diskState: DiskState | undefined;
  readonly metadata: Uint8Array | undefined;
}

export const NO_FILES: NodeFiles = { diskState: undefined, metadata: undefined };

/** The simulated files of a cluster, which outlive its processes. */
export class Media {
  /** The metadata files: the control file under the key `undefined`, and each node's copy under its name. */
  readonly metadata = new Map<NodeName | undefined, Uint8Array>();
  readonly diskStates = new Map<NodeName, DiskState>();
  /** The empty media that a backup may be written to, by the name that stands for their directory. */
  readonly backups = new Map<string, Media>();
  /** The control file's earlier versions, oldest first. */
  readonly earlierControlFiles: Uint8Array[] = [];
  isControlWritable = true;

  replaceControlFile(bytes: Uint8Array): void {
    const earlier = this.metadata.get(undefined);
    if (earlier && this.earlierControlFiles.push(earlier) > CONTROL_FILES_KEPT) this.earlierControlFiles.shift();
    this.metadata.set(undefined, bytes);
    for (const diskState of this.diskStates.values()) diskState.sinceSave = 0;
  }

  /** Unsynced batches are lost. With `tearing`, each log is torn at some point among them, and keeps those before it. */
  cutPower(tearing?: Random): void {
    for (const diskState of this.diskStates.values()) {
      diskState.loseTail(tearing ? tearing.below(diskState.unsynced + 1) : diskState.unsynced);
      // A sidecar file is never synced, so it may be torn too.
      if (tearing) diskState.sidecar &&= diskState.sidecar.subarray(0, tearing.below(2 * diskState.sidecar.length + 1));
    }
  }

  copyOf(node: NodeName): NodeFiles {
    return { diskState: this.diskStates.get(node)?.copy(), metadata: this.metadata.get(node) };
  }

  /** Replaces the directory of a node whose store is closed. */
  putBack(node: NodeName, { diskState, metadata }: NodeFiles): void {
    if (diskState) this.diskStates.set(node, diskState);
    else this.diskStates.delete(node);
    if (metadata) this.metadata.set(node, metadata);
    else this.metadata.delete(node);
  }
}

type Value = string | Uint8Array;

/** How many synced batches stay in LevelDB's log. Earlier ones count as moved to tables. */
const LOG_BATCHES_MAX = 64;

/** What one store's files hold, and which of that a power cut would undo. */
export class DiskState {
  readonly #values = new Map<ByteString, Value>();
  readonly #keys: ByteString[] = [];
  /** For each batch in the log, oldest first, the operations that undo it. */
  readonly #log: Operation[][] = [];
  #unsynced = 0;
  /** How many batches have been written since the control file was last saved. */
  sinceSave = 0;
  /** The store's sidecar file, which holds its saved Bloom filter. */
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
    return rank(this.#keys, (other) => other < key);
  }
}
