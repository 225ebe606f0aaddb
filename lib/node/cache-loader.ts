import type { ControlPlane } from '../protocol/control-plane.js';
import { type Chunk, chunksOf, type Store } from '../runtime/store.js';
import { beyond, type ByteString, decodeShort, type Span, startingWith } from '../util/bytes.js';
import { Mutex } from '../util/mutex.js';
import { bloomHash, type IndexCache, type Resident } from '../vnode/index-cache.js';
import { checkEntry, ENTRIES, OBJECTS } from '../vnode/keys.js';
import type { NodeStore } from './node-store.js';
import type { Writer } from './writer.js';

const BOUNDS = { countMax: 1024, bytesMax: 1 << 20 };
/** Building a Bloom filter reads the whole store, so it waits until this many reads have gone without one. */
const READS_WITHOUT_BLOOM_MAX = 64;

/** Fills a node's index cache from its store, a chunk at a time. Meanwhile reads go to disk and writes go on. */
export class CacheLoader {
  #buildingBloom: Promise<void> | undefined;
  readonly #loading = new Mutex();

  constructor(
    private readonly nodeStore: NodeStore,
    private readonly writer: Writer,
    private readonly controlPlane: ControlPlane,
  ) {}

  /** Starts to build a Bloom filter if enough reads have lacked one, or if the present one is saturated. */
  refreshBloom(cache: IndexCache): Promise<void> | undefined {
    const { bloom, readsWithoutBloom } = cache;
    const isDue = bloom ? bloom.isSaturated : readsWithoutBloom > READS_WITHOUT_BLOOM_MAX;
    if (this.#buildingBloom || !isDue) return;
    return (this.#buildingBloom = this.#buildBloom(cache).finally(() => {
      cache.nextBloom = undefined;
      cache.readsWithoutBloom = 0;
      this.#buildingBloom = undefined;
    }));
  }

  /** Loads the indexes that are declared resident, and evicts the others. */
  loadResidents(): Promise<void> {
    return this.#loading.run(async () => {
      const { cache } = await this.nodeStore.forReading();
      const wanted = this.controlPlane.residentIndexes();
      for (const prefix of cache.residents.keys()) if (!wanted.includes(prefix)) cache.evict(prefix);
      for (const [prefix, resident] of cache.residents) if (cache.mayFitNow(resident)) cache.evict(prefix);
      for (const prefix of wanted) {
        if (this.nodeStore.cache?.residents.has(prefix)) continue;
        // If a write has failed, this empty task reopens the store, which then has a new cache.
        await this.writer.runTask(() => Promise.resolve());
        if (this.nodeStore.cache) await this.#load(this.nodeStore.cache, prefix);
      }
    });
  }

  async #buildBloom(cache: IndexCache): Promise<void> {
    // The old Bloom filter is dropped first, because the budget has room for only one.
    cache.bloom = undefined;
    const bloom = this.nodeStore.newBloom();
    // This runs between batches, so each key is either in the store already or will be added by its write.
    const store = await this.writer.runTask((open) => {
      cache.nextBloom = bloom;
      return Promise.resolve(open);
    });
    for (const area of [ENTRIES, OBJECTS]) {
      const read = (span: Span): Promise<Chunk<unknown>> =>
        area === ENTRIES ? store.readText(span, BOUNDS) : store.readBytes(span, BOUNDS);
      for await (const pairs of chunksOf(startingWith(area), read))
        for (const [key] of pairs) bloom.add(bloomHash(key)!);
    }
    cache.bloom = bloom;
    bloom.builtSize = bloom.size;
  }

  async #load(cache: IndexCache, prefix: ByteString): Promise<void> {
    const resident: Resident = { state: 'loading', vnodes: new Map(), sizeBytes: 0, wantedBytes: 0 };
    cache.residents.set(prefix, resident);
    const step = async (store: Store, span: Span): Promise<Span | undefined> => {
      const { pairs, more } = await store.readText(span, BOUNDS);
      for (const [key, value] of pairs) {
        const row = key.slice(prefix.length + 2);
        checkEntry(row, value);
        cache.place(resident, decodeShort(key, prefix.length), row, value);
      }
      return more && resident.state === 'loading' ? beyond(span, pairs.at(-1)![0]) : undefined;
    };
    try {
      for (let rest: Span | undefined = startingWith(prefix); rest; ) {
        const span: Span = rest;
        // As a task of the writer, a step lets no write come between reading a row and caching it.
        rest = await this.writer.runTask((store) => step(store, span));
      }
    } catch (error) {
      if (cache.residents.get(prefix) === resident) cache.evict(prefix);
      throw error;
    }
    if (resident.state === 'loading') resident.state = 'ready';
  }
}
