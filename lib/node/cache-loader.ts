import type { ControlPlane } from '../protocol/control-plane.js';
import { type Chunk, chunksOf } from '../runtime/store.js';
import { type ByteString, EVERYTHING, isEmpty, overlap, prefixed, type Span, startingWith } from '../util/bytes.js';
import { Mutex } from '../util/mutex.js';
import { SEGMENT_ROWS_MAX, type Wanted } from '../vnode/demand.js';
import { bloomHash, type IndexCache } from '../vnode/index-cache.js';
import { ENTRIES, OBJECTS } from '../vnode/keys.js';
import type { NodeStore, OpenedStore } from './node-store.js';
import type { Writer } from './writer.js';

const BOUNDS = { countMax: 1024, bytesMax: 1 << 20 };
/** A small budget gets small segments, so that it holds many and can keep the hot ones. */
const SEGMENTS_MIN = 64;
/** Building a Bloom filter reads the whole store, so it waits until this many reads have gone without one. */
const READS_WITHOUT_BLOOM_MAX = 64;

/** Fills a node's index cache from its store, a chunk at a time. Meanwhile reads go to disk and writes go on. */
export class CacheLoader {
  #buildingBloom: Promise<void> | undefined;
  readonly #loading = new Mutex();
  #isLoadingWanted = false;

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
      const residents = this.controlPlane.residentIndexes();
      (await this.nodeStore.forReading()).cache.review(residents);
      for (const prefix of residents) {
        // If a write has failed, this empty task reopens the store, which then has a new cache.
        if (this.nodeStore.mayNeedReopening) await this.writer.runTask(() => Promise.resolve());
        const opened = await this.nodeStore.forReading();
        const whole = { prefix, within: EVERYTHING, reverse: false, rowsEach: SEGMENT_ROWS_MAX };
        for (let edge: ByteString | undefined = ''; edge !== undefined; )
          edge = await loadSegment(opened, { ...whole, edge }, true);
      }
    });
  }

  /** Starts to load the range that queries have lately missed, if there is one and no load is under way. */
  loadWanted(opened: OpenedStore): Promise<void> | undefined {
    const wanted = this.#isLoadingWanted ? undefined : opened.cache.demand.take();
    if (!wanted) return undefined;
    this.#isLoadingWanted = true;
    const load = async (): Promise<void> => {
      let left = wanted.segments;
      // Past one end of its part of the index, the load goes on from the other.
      for (const start of [wanted.edge, wanted.reverse ? wanted.within.lt : wanted.within.gte]) {
        for (let edge: ByteString | undefined = start; edge !== undefined && left > 0; ) {
          edge = await loadSegment(opened, { ...wanted, edge }, false);
          if (edge !== undefined) left = opened.cache.pool.isRoomy ? left - 1 : 0;
        }
      }
    };
    return this.#loading.run(load).finally(() => (this.#isLoadingWanted = false));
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
}

/** Loads one segment into the first gap from an edge on. Resolves to where that gap began, if it loaded one. */
async function loadSegment(
  { store, cache }: OpenedStore,
  { prefix, edge, within, reverse, rowsEach }: Omit<Wanted, 'segments'>,
  isPinned: boolean,
): Promise<ByteString | undefined> {
  const index = cache.toLoad(prefix, isPinned);
  const missing = index?.gapFrom(edge, reverse);
  const gap = missing && overlap(missing, within);
  if (!index || !gap || isEmpty(gap)) return undefined;
  const bounds = {
    countMax: rowsEach,
    bytesMax: Math.min(BOUNDS.bytesMax, Math.ceil(cache.pool.limitBytes / SEGMENTS_MIN)),
    reverse,
  };
  await index.load(gap, reverse, () => store.readText(prefixed(prefix, gap), bounds), prefix.length);
  cache.checkPinned(prefix, index);
  cache.pool.trim();
  // An index that was dropped meanwhile has lost what lay before the gap too.
  if (cache.indexAt(prefix) !== index) return isPinned ? '' : undefined;
  return reverse ? gap.lt : gap.gte;
}
