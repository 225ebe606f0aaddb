import type { NodeName } from '../ring/ring.js';
import type { Random } from '../runtime/runtime.js';
import type { DiskState } from './disk-state.js';

/** How many earlier versions of the control file are kept, so that one can be put back. */
const CONTROL_FILES_KEPT = 64;

/** A copy of a node's directory. */
export interface NodeFiles {
  readonly diskState: DiskState | undefined;
  readonly metadata: Uint8Array | undefined;
}

/** All that outlives a simulated process. */
export class Media {
  /** The control file under `undefined`, and the nodes' copies. */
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
      // Nothing syncs the file beside a store.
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
