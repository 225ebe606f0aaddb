import type { ControlPlane } from '../protocol/control-plane.js';
import { type Chunk, type Store, StoreError } from '../runtime/store.js';
import { type ByteString, decodeShort } from '../util/bytes.js';
import { Mutex } from '../util/mutex.js';
import { beyond, type Span, startingWith } from '../util/span.js';
import { isEntryIntact } from '../vnode/entry.js';
import { bloomHash, type IndexCache, type Resident } from '../vnode/index-cache.js';
import { ENTRIES, OBJECTS } from '../vnode/keys.js';
import type { NodeStore } from './node-store.js';
import type { Writer } from './writer.js';

const BOUNDS = { countMax: 1024, bytesMax: 1 << 20 };
/** Building a filter reads the whole store, so a program that opens a cluster for a few reads is spared it. */
const UNFILTERED_READS_MAX = 64;

/** Fills a node's mirror from its store, a chunk at a time, while reads go to the disk and writes go on. */
export class CacheLoader {
  readonly #nodeStore: NodeStore;
  readonly #writer: Writer;
  readonly #controlPlane: ControlPlane;
  #buildingBloom: Promise<void> | undefined;
  readonly #loading = new Mutex();

  constructor(nodeStore: NodeStore, writer: Writer, controlPlane: ControlPlane) {
    this.#nodeStore = nodeStore;
    this.#writer = writer;
    this.#controlPlane = controlPlane;
  }

  /** Builds a filter if reads have missed one, or the one in use is mostly terms that are gone. */
  refreshBloom(cache: IndexCache): Promise<void> | undefined {
    const { bloom, unfilteredReads } = cache;
    const isDue = bloom ? bloom.isWorn : unfilteredReads > UNFILTERED_READS_MAX;
    if (this.#buildingBloom || !isDue) return;
    return (this.#buildingBloom = this.#buildBloom(cache).finally(() => {
      cache.nextBloom = undefined;
      cache.unfilteredReads = 0;
      this.#buildingBloom = undefined;
    }));
  }

  /** Loads the indexes that are declared resident, and lets the others go. */
  loadResidents(): Promise<void> {
    return this.#loading.run(async () => {
      const { cache } = await this.#nodeStore.forReading();
      const wanted = this.#controlPlane.residentIndexes();
      for (const prefix of cache.residents.keys()) if (!wanted.includes(prefix)) cache.evict(prefix);
      for (const [prefix, resident] of cache.residents) if (cache.mayFitNow(resident)) cache.evict(prefix);
      for (const prefix of wanted) {
        if (this.#nodeStore.cache?.residents.has(prefix)) continue;
        // A store that has failed a write is opened again here, with a new mirror.
        await this.#writer.alone(() => Promise.resolve());
        if (this.#nodeStore.cache) await this.#load(this.#nodeStore.cache, prefix);
      }
    });
  }

  async #buildBloom(cache: IndexCache): Promise<void> {
    // The worn one goes first, as the budget has room for one.
    cache.bloom = undefined;
    const bloom = this.#nodeStore.newBloom();
    // From a moment between batches, every key is either in the store or will be foreseen.
    const store = await this.#writer.alone((open) => {
      cache.nextBloom = bloom;
      return Promise.resolve(open);
    });
    for (const area of [ENTRIES, OBJECTS]) {
      for (let span: Span | undefined = startingWith(area); span; ) {
        const { pairs, more }: Chunk<unknown> = await (area === ENTRIES
          ? store.readText(span, BOUNDS)
          : store.readBytes(span, BOUNDS));
        for (const [key] of pairs) bloom.add(bloomHash(key)!);
        span = more ? beyond(span, pairs.at(-1)![0]) : undefined;
      }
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
        if (!isEntryIntact(row, value)) throw new StoreError('damaged', 'an index entry fails its checksum');
        cache.place(resident, decodeShort(key, prefix.length), row, value);
      }
      return more && resident.state === 'loading' ? beyond(span, pairs.at(-1)![0]) : undefined;
    };
    try {
      for (let rest: Span | undefined = startingWith(prefix); rest; ) {
        const span: Span = rest;
        // Alone, so that no write comes between reading a row and placing it.
        rest = await this.#writer.alone((store) => step(store, span));
      }
    } catch (error) {
      if (cache.residents.get(prefix) === resident) cache.evict(prefix);
      throw error;
    }
    if (resident.state === 'loading') resident.state = 'ready';
  }
}
