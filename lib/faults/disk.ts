import type { NodeName } from '../ring/ring.js';
import type { Disk } from '../runtime/runtime.js';
import { type Store, StoreError } from '../runtime/store.js';
import { ActiveList, type Rule } from './rule.js';
import type { DiskRule } from './types.js';

export interface DiskFault {
  readonly rule: Rule;
  /** Undefined for the control file. */
  readonly node: NodeName | undefined;
  readonly error: DiskRule['error'];
}

/** A disk whose `faults` fail the operations of nodes' stores, and writes of the control file. */
export interface FaultyDisk extends Disk {
  readonly faults: ActiveList<DiskFault>;
  /**
   * Simulates the loss of unsynced writes. A real store cannot be rolled back, so it is removed if it has such writes
   * that others rely on. The cluster treats both cases alike, as a lost store.
   */
  loseUnsynced(node: NodeName, hasUnsynced: boolean): Promise<void>;
}

export function faultyDisk(inner: Disk): FaultyDisk {
  const faults = new ActiveList<DiskFault>();
  return {
    faults,
    nodeDirs: inner.nodeDirs,
    beginBackup: inner.beginBackup?.bind(inner),
    readMetadata: () => inner.readMetadata(),
    isControlMissing: async () => (await inner.isControlMissing?.()) ?? false,
    checkVacant: async (node) => await inner.checkVacant?.(node),
    markDirectory: async (node) => await inner.markDirectory?.(node),
    longestWaitMs: () => inner.longestWaitMs?.() ?? 0,
    discardStore: (node, keepAs) => inner.discardStore(node, keepAs),
    close: () => inner.close(),

    writeMetadata(bytes, nodes) {
      const fault = faults.items.find(({ node, rule }) => node === undefined && rule.fires());
      if (fault) return Promise.reject(new StoreError('failed', `${fault.error} on write`));
      return inner.writeMetadata(bytes, nodes);
    },

    async openStore(node, create) {
      return faultyStore(await inner.openStore(node, create), (isWrite) => {
        if (faults.items.length === 0) return;
        const fault = faults.items.find(
          (one) => one.node === node && (isWrite || one.error === 'EIO') && one.rule.fires(),
        );
        return fault && Promise.reject(new StoreError('failed', `${fault.error} on ${isWrite ? 'write' : 'read'}`));
      });
    },

    async loseUnsynced(node, hasUnsynced) {
      if (inner.forgetUnsynced) inner.forgetUnsynced(node);
      else if (hasUnsynced) await inner.discardStore(node);
    },
  };
}

const innerStores = new WeakMap<Store, Store>();

/** The store without its fault wrapper, for inspecting it or damaging it. */
export function unfaulted(store: Store): Store {
  return innerStores.get(store) ?? store;
}

/** Wraps a store. `injectError` returns a rejection if a fault strikes the operation. */
function faultyStore(inner: Store, injectError: (isWrite: boolean) => Promise<never> | undefined): Store {
  const store: Store = {
    sidecar: inner.sidecar,
    getMany: (keys) => injectError(false) ?? inner.getMany(keys),
    readText: (span, bounds) => injectError(false) ?? inner.readText(span, bounds),
    readBytes: (span, bounds) => injectError(false) ?? inner.readBytes(span, bounds),
    write: (operations, sync) => injectError(true) ?? inner.write(operations, sync),
    compact: () => injectError(true) ?? inner.compact(),
    checkPresent: async () => await inner.checkPresent?.(),
    scrub: async (extent) => await inner.scrub?.(extent),
    isLarge: async () => (await inner.isLarge?.()) ?? false,
    sizeBytes: () => inner.sizeBytes(),
    close: () => inner.close(),
  };
  innerStores.set(store, inner);
  return store;
}
