import { MemoryLevel } from 'memory-level';
import type { ByteString } from '../bytes.js';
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
    if (create) this.#levels.set(node, new MemoryLevel({ storeEncoding: 'utf8', valueEncoding: asGiven }));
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

const BUSY_MS_MAX = 2;
let breathedAt = 0;

/** Memory answers without a turn of the event loop, so a caller in a loop would starve timers and healing. */
async function shareTheLoop<Result>(result: Promise<Result>): Promise<Result> {
  const settled = await result;
  if (systemClock.elapsed() - breathedAt > BUSY_MS_MAX) {
    await systemClock.breathe();
    breathedAt = systemClock.elapsed();
  }
  return settled;
}

class MemoryStore extends LevelStore {
  override getMany(keys: readonly ByteString[]): Promise<(Uint8Array | undefined)[]> {
    return shareTheLoop(super.getMany(keys));
  }

  override readText(span: Span, bounds: ReadBounds): Promise<Chunk<string>> {
    return shareTheLoop(super.readText(span, bounds).then((chunk) => cut(chunk, bounds.bytesMax)));
  }

  override readBytes(span: Span, bounds: ReadBounds): Promise<Chunk<Uint8Array>> {
    return shareTheLoop(super.readBytes(span, bounds).then((chunk) => cut(chunk, bounds.bytesMax)));
  }
}

/** memory-level knows no bound on bytes. */
function cut<Read extends Value>(chunk: Chunk<Read>, bytesMax: number): Chunk<Read> {
  let bytes = 0;
  const count = chunk.pairs.findIndex(([key, value]) => (bytes += key.length + value.length) > bytesMax) + 1;
  return count === 0 || count === chunk.pairs.length ? chunk : { pairs: chunk.pairs.slice(0, count), more: true };
}
