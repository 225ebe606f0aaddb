import type { NodeName } from '../ring/ring.js';
import type { Random } from '../runtime/runtime.js';
import type { Platter } from './platter.js';

/** How many earlier versions of the control file are kept, so that one can be put back. */
const CONTROL_FILES_KEPT = 64;

/** A copy of a node's directory. */
export interface NodeFiles {
  readonly platter: Platter | undefined;
  readonly metadata: Uint8Array | undefined;
}

/** All that outlives a simulated process. */
export class Media {
  /** The control file under `undefined`, and the nodes' copies. */
  readonly metadata = new Map<NodeName | undefined, Uint8Array>();
  readonly platters = new Map<NodeName, Platter>();
  /** The empty media that a backup may be written to, by the name that stands for their directory. */
  readonly backups = new Map<string, Media>();
  /** The control file's earlier versions, oldest first. */
  readonly earlierControlFiles: Uint8Array[] = [];
  isControlWritable = true;

  replaceControlFile(bytes: Uint8Array): void {
    const earlier = this.metadata.get(undefined);
    if (earlier && this.earlierControlFiles.push(earlier) > CONTROL_FILES_KEPT) this.earlierControlFiles.shift();
    this.metadata.set(undefined, bytes);
    for (const platter of this.platters.values()) platter.sinceSave = 0;
  }

  /** Unsynced batches are lost. With `tearing`, each log is torn at some point among them, and keeps those before it. */
  cutPower(tearing?: Random): void {
    for (const platter of this.platters.values()) {
      platter.loseTail(tearing ? tearing.below(platter.unsynced + 1) : platter.unsynced);
      // Nothing syncs the file beside a store.
      if (tearing) platter.aside &&= platter.aside.subarray(0, tearing.below(2 * platter.aside.length + 1));
    }
  }

  copyOf(node: NodeName): NodeFiles {
    return { platter: this.platters.get(node)?.copy(), metadata: this.metadata.get(node) };
  }

  /** Replaces the directory of a node whose store is closed. */
  putBack(node: NodeName, { platter, metadata }: NodeFiles): void {
    if (platter) this.platters.set(node, platter);
    else this.platters.delete(node);
    if (metadata) this.metadata.set(node, metadata);
    else this.metadata.delete(node);
  }
}
