import { MemoryLevel } from 'memory-level';
import type { Span } from '../index/span.js';
import type { NodeName } from '../ring/ring.js';
import { asGiven, type Level, LevelStore, type Value } from './level-store.js';
import type { Disk } from './runtime.js';
import { type Chunk, type ReadBounds, type Store, StoreError } from './store.js';
import { systemClock } from './system.js';

/** Keeps a cluster in memory. A store outlives its node's stops, as a directory would. */
export class MemoryDisk implements Disk {
  #control: Uint8Array | undefined;
  readonly #levels = new Map<NodeName, MemoryLevel<string, Value>>();

  readControl(): Promise<Uint8Array | undefined> {
    return Promise.resolve(this.#control);
  }

  writeControl(bytes: Uint8Array): Promise<void> {
    this.#control = bytes;
    return Promise.resolve();
  }

  async openStore(node: NodeName, create: boolean): Promise<Store> {
    if (create) this.#levels.set(node, new MemoryLevel({ storeEncoding: 'utf8', valueEncoding: asGiven('utf8') }));
    const level = this.#levels.get(node);
    if (!level) throw new StoreError('damaged', 'the store is missing');
    await level.open();
    return new MemoryStore(level as unknown as Level, false);
  }

  discardStore(node: NodeName): Promise<void> {
    this.#levels.delete(node);
    return Promise.resolve();
  }

  close(): Promise<void> {
    this.#levels.clear();
    return Promise.resolve();
  }
}

class MemoryStore extends LevelStore {
  override async readText(span: Span, bounds: ReadBounds): Promise<Chunk<string>> {
    if (systemClock.isStarved()) await systemClock.breathe();
    return cut(await super.readText(span, bounds), bounds.bytesMax);
  }

  override async readBytes(span: Span, bounds: ReadBounds): Promise<Chunk<Uint8Array>> {
    if (systemClock.isStarved()) await systemClock.breathe();
    return cut(await super.readBytes(span, bounds), bounds.bytesMax);
  }
}

/** memory-level knows no bound on bytes. */
function cut<Read extends Value>(chunk: Chunk<Read>, bytesMax: number): Chunk<Read> {
  let bytes = 0;
  const count = chunk.pairs.findIndex(([key, value]) => (bytes += key.length + value.length) > bytesMax) + 1;
  return count === 0 || count === chunk.pairs.length ? chunk : { pairs: chunk.pairs.slice(0, count), more: true };
}
