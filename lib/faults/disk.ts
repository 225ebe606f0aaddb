import type { ByteString } from '../util/bytes.js';
import type { Span } from '../util/span.js';
import type { NodeName } from '../ring/ring.js';
import type { Disk, MetadataCopy } from '../runtime/runtime.js';
import { type Sidecar, type Chunk, type Operation, type ReadBounds, type Store, StoreError } from '../runtime/store.js';
import { ActiveList, type Rule } from './rule.js';
import type { DiskRule } from './types.js';

export interface DiskFault {
  readonly rule: Rule;
  /** Undefined for the control file. */
  readonly node: NodeName | undefined;
  readonly error: DiskRule['error'];
}

/** Fails the operations of nodes' stores, and writes of the control file. */
export class FaultyDisk implements Disk {
  readonly faults = new ActiveList<DiskFault>();
  readonly nodeDirs: Disk['nodeDirs'];
  readonly beginBackup: Disk['beginBackup'];
  readonly #inner: Disk;

  constructor(inner: Disk) {
    this.#inner = inner;
    this.nodeDirs = inner.nodeDirs;
    this.beginBackup = inner.beginBackup?.bind(inner);
  }

  readMetadata(): Promise<MetadataCopy[]> {
    return this.#inner.readMetadata();
  }

  writeMetadata(bytes: Uint8Array, nodes: readonly NodeName[]): Promise<Map<NodeName, string>> {
    const fault = this.faults.items.find(({ node, rule }) => node === undefined && rule.fires());
    if (fault) return Promise.reject(new StoreError('failed', `${fault.error} on write`));
    return this.#inner.writeMetadata(bytes, nodes);
  }

  async isControlMissing(): Promise<boolean> {
    return (await this.#inner.isControlMissing?.()) ?? false;
  }

  async openStore(node: NodeName, create: boolean): Promise<Store> {
    const injectError = (isWrite: boolean): Promise<never> | undefined => {
      if (this.faults.items.length === 0) return;
      const fault = this.faults.items.find(
        (one) => one.node === node && (isWrite || one.error === 'EIO') && one.rule.fires(),
      );
      return fault && Promise.reject(new StoreError('failed', `${fault.error} on ${isWrite ? 'write' : 'read'}`));
    };
    return new FaultyStore(await this.#inner.openStore(node, create), injectError);
  }

  async checkVacant(node: NodeName): Promise<void> {
    await this.#inner.checkVacant?.(node);
  }

  async claimDirectory(node: NodeName): Promise<void> {
    await this.#inner.claimDirectory?.(node);
  }

  longestWaitMs(): number {
    return this.#inner.longestWaitMs?.() ?? 0;
  }

  discardStore(node: NodeName, keepAs?: string): Promise<void> {
    return this.#inner.discardStore(node, keepAs);
  }

  /**
   * Simulates the loss of unsynced writes. A real store cannot be rolled back, so it is removed if it has such writes
   * that others rely on. The cluster treats both cases alike, as a lost store.
   */
  async loseUnsynced(node: NodeName, hasUnsynced: boolean): Promise<void> {
    if (this.#inner.forgetUnsynced) this.#inner.forgetUnsynced(node);
    else if (hasUnsynced) await this.#inner.discardStore(node);
  }

  close(): Promise<void> {
    return this.#inner.close();
  }
}

/** The store without its fault wrapper, for inspecting it or damaging it. */
export function unfaulted(store: Store): Store {
  return store instanceof FaultyStore ? store.inner : store;
}

class FaultyStore implements Store {
  readonly inner: Store;
  readonly sidecar: Sidecar | undefined;
  readonly #injectError: (isWrite: boolean) => Promise<never> | undefined;

  constructor(inner: Store, injectError: (isWrite: boolean) => Promise<never> | undefined) {
    this.inner = inner;
    this.sidecar = inner.sidecar;
    this.#injectError = injectError;
  }

  getMany(keys: readonly ByteString[]): Promise<(Uint8Array | undefined)[]> {
    return this.#injectError(false) ?? this.inner.getMany(keys);
  }

  readText(span: Span, bounds: ReadBounds): Promise<Chunk<string>> {
    return this.#injectError(false) ?? this.inner.readText(span, bounds);
  }

  readBytes(span: Span, bounds: ReadBounds): Promise<Chunk<Uint8Array>> {
    return this.#injectError(false) ?? this.inner.readBytes(span, bounds);
  }

  write(operations: readonly Operation[], sync: boolean): Promise<void> {
    return this.#injectError(true) ?? this.inner.write(operations, sync);
  }

  async checkPresent(): Promise<void> {
    await this.inner.checkPresent?.();
  }

  async scrub(extent: 'step' | 'all'): Promise<void> {
    await this.inner.scrub?.(extent);
  }

  async isLarge(): Promise<boolean> {
    return (await this.inner.isLarge?.()) ?? false;
  }

  sizeBytes(): Promise<number> {
    return this.inner.sizeBytes();
  }

  compact(): Promise<void> {
    return this.#injectError(true) ?? this.inner.compact();
  }

  close(): Promise<void> {
    return this.inner.close();
  }
}
