import type { NodeName } from '../ring/ring.js';
import type { BackupTarget, Disk, MetadataCopy } from '../runtime/runtime.js';
import { type Chunk, type ReadBounds, type Store, StoreError } from '../runtime/store.js';
import { RingdexError } from '../util/errors.js';
import type { Span } from '../util/bytes.js';
import { DiskState, Media } from './media.js';

/** Resolves when an operation's time has passed. It never resolves if the process has been killed. */
export type Latency = (operation: 'read' | 'write' | 'sync' | 'close', pairs?: number) => Promise<void> | undefined;

/** One process's view of the media. */
export class SimulatedDisk implements Disk {
  /** The nodes whose stores this process has open. Like LevelDB, it will not open one twice. */
  readonly #locked = new Set<NodeName>();

  /** A read of a span stops after `pairsMax` pairs, as it would if they were large. */
  constructor(
    private readonly media: Media = new Media(),
    private readonly latency: Latency = () => undefined,
    private readonly pairsMax = Infinity,
  ) {}

  readMetadata(): Promise<MetadataCopy[]> {
    return Promise.resolve(Array.from(this.media.metadata, ([node, bytes]) => ({ node, bytes })));
  }

  /** A crash can come before the control file is replaced, or between it and the copies. */
  async writeMetadata(bytes: Uint8Array, nodes: readonly NodeName[]): Promise<Map<NodeName, string>> {
    const { metadata, diskStates } = this.media;
    await this.latency('sync');
    if (!this.media.isControlWritable) throw new StoreError('failed', 'ENOSPC on write');
    this.media.replaceControlFile(bytes);
    await this.latency('write');
    for (const node of nodes) if (diskStates.has(node)) metadata.set(node, bytes);
    return new Map();
  }

  async openStore(node: NodeName, create: boolean): Promise<Store> {
    this.#checkUnlocked(node);
    await this.latency('sync');
    if (create) this.media.diskStates.set(node, new DiskState());
    const diskState = this.media.diskStates.get(node);
    if (!diskState) throw new StoreError('absent', 'the store is missing');
    diskState.recover();
    this.#locked.add(node);
    return this.#storeOf(node, diskState);
  }

  async discardStore(node: NodeName): Promise<void> {
    this.#checkUnlocked(node);
    await this.latency('write');
    this.media.diskStates.delete(node);
    this.media.metadata.delete(node);
  }

  forgetUnsynced(node: NodeName): void {
    const diskState = this.media.diskStates.get(node);
    diskState?.loseTail(diskState.unsynced);
  }

  isControlMissing(): Promise<boolean> {
    return Promise.resolve(!this.media.metadata.has(undefined));
  }

  async beginBackup(dir: string): Promise<BackupTarget> {
    const target = this.media.backups.get(dir);
    if (!target) throw new RingdexError('UNSUPPORTED', 'a simulated cluster cannot be backed up to a real directory');
    const captured = new Map<NodeName, DiskState>();
    const takeTime = async (): Promise<void> => this.latency('sync');
    const capture = async (node: NodeName): Promise<void> => {
      await takeTime();
      const diskState = this.media.diskStates.get(node);
      if (!diskState) throw new StoreError('absent', 'the store is missing');
      captured.set(node, diskState.copy());
    };
    return {
      copierOf: (node) =>
        Promise.resolve({ copyAhead: takeTime, capture: () => capture(node), finish: takeTime, close: takeTime }),
      commit: async (metadata, nodes) => {
        await takeTime();
        target.replaceControlFile(metadata);
        for (const node of nodes) target.putBack(node, { diskState: captured.get(node), metadata });
      },
      close: takeTime,
    };
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  #checkUnlocked(node: NodeName): void {
    if (this.#locked.has(node)) throw new StoreError('locked', 'the store is still open');
  }

  #storeOf(node: NodeName, diskState: DiskState): Store {
    const latency = this.latency;
    let closing: Promise<void> | undefined;
    const ifOpen = (): DiskState => {
      if (closing) throw new StoreError('failed', 'the store is closed');
      return diskState;
    };
    // A read looks first and waits afterwards, so its answer may be old by the time that it arrives.
    const read = async <Result>(look: (state: DiskState) => Result): Promise<Result> => {
      const result = look(ifOpen());
      await latency('read');
      return result;
    };
    const scan = async <Item>(span: Span, bounds: ReadBounds): Promise<Chunk<Item>> => {
      const chunk = ifOpen().read(span, { ...bounds, countMax: Math.min(bounds.countMax, this.pairsMax) });
      await latency('read', chunk.pairs.length);
      return chunk as Chunk<Item>;
    };
    return {
      sidecar: {
        read: () => Promise.resolve(diskState.sidecar),
        async write(parts) {
          await latency('write');
          diskState.sidecar = Buffer.concat(parts);
        },
      },
      getMany: (keys) => read((state) => keys.map((key) => state.get(key) as Uint8Array | undefined)),
      readText: scan,
      readBytes: scan,
      // A crash can come before the write, or between the write and its sync.
      async write(operations, sync) {
        await latency('write');
        ifOpen().write(operations);
        if (!sync) return;
        await latency('sync');
        ifOpen().sync();
      },
      sizeBytes: () => read(() => 0),
      compact: () => read(() => {}),
      close: () => (closing ??= Promise.resolve(latency('close')).then(() => void this.#locked.delete(node))),
    };
  }
}
