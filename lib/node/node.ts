import { bucketOf, type ObjectId } from '../object/address.js';
import type { ControlPlane } from '../protocol/control-plane.js';
import { type FoldStep, type NodeReply, type NodeRequest, type Op, StaleToken } from '../protocol/messages.js';
import type { ScanChunk, ScanPart } from '../protocol/scan.js';
import type { NodeName } from '../ring/ring.js';
import { type Clock, down, type Failure, type Reply } from '../runtime/runtime.js';
import { type Store, StoreError } from '../runtime/store.js';
import type { ByteString, Span } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import { checked, removeObject } from '../vnode/apply.js';
import { audit } from '../vnode/audit.js';
import { hashOf } from '../vnode/bloom-filter.js';
import { ChunkReader } from '../vnode/chunk-reader.js';
import { countFold, digest, fold, readSlot } from '../vnode/fold.js';
import { objectKey } from '../vnode/keys.js';
import { scanVnodes } from '../vnode/scan.js';
import { bucketsIn } from '../vnode/search.js';
import { StoredNames } from '../vnode/stored-names.js';
import { CacheLoader } from './cache-loader.js';
import { Housekeeper } from './housekeeper.js';
import type { NodeStore, OpenedStore } from './node-store.js';
import { Writer } from './writer.js';

export interface NodeOptions {
  readonly name: NodeName;
  readonly nodeStore: NodeStore;
  readonly controlPlane: ControlPlane;
  readonly clock: Clock;
  readonly sync: boolean;
  /** Called when the store is missing or damaged. Unless `isReadable`, reading it may abort the process. */
  readonly onDamage: (error: StoreError, isReadable: boolean) => void;
  /** Called when a message is refused for its stale fencing token. */
  readonly onRefusal: () => void;
}

/** One running node: it answers messages for all of its vnodes from one store. */
export class Node {
  readonly #nodeStore: NodeStore;
  readonly #writer: Writer;
  readonly #housekeeper: Housekeeper;
  readonly #cacheLoader: CacheLoader;
  #stopped = false;
  #isScrubbing = false;

  constructor(private readonly options: NodeOptions) {
    this.#nodeStore = options.nodeStore;
    this.#writer = new Writer(options.nodeStore, options.controlPlane, options.clock, options.sync);
    this.#cacheLoader = new CacheLoader(options.nodeStore, this.#writer, options.controlPlane);
    this.#housekeeper = new Housekeeper(options.nodeStore, this.#writer, options.controlPlane);
  }

  /** Whether every write that the node has confirmed is known to be on disk. */
  get isSynced(): boolean {
    return this.#nodeStore.isSynced;
  }

  /** The key prefixes of the resident indexes that do not fit in memory. */
  get overBudget(): ByteString[] {
    return this.#nodeStore.cache?.overBudget ?? [];
  }

  /** Makes the node read its indexes from the store again. Call it after changing the store directly. */
  dropCache(): void {
    this.#nodeStore.cache?.evictAll();
  }

  handle(request: NodeRequest, respond: (reply: Reply) => void): void {
    const resolve = (body: NodeReply<Op>): void => respond({ ok: true, body });
    // `#failure` rethrows a bug. It runs in a later microtask, so that the throw does not unwind the writer.
    const reject = (error: unknown): void => void Promise.resolve().then(() => respond(this.#failure(error)));
    if (request.op === 'put') this.#writer.put({ request, resolve, reject });
    else this.#answer(request).then(resolve, reject);
  }

  /** Trims the change log and reaps what is safe to. If the store or a metadata save fails, the next call retries. */
  async housekeep(compact: boolean): Promise<void> {
    await this.#housekeeper
      .housekeep(compact)
      .catch((error: unknown) => error instanceof RingdexError || this.#failure(error));
    await this.loadResidents();
  }

  /** Verifies the next few of the store's files in the background, unless it is doing so already. */
  scrubStep(): void {
    if (this.#isScrubbing) return;
    this.#isScrubbing = true;
    void this.#scrub('step').finally(() => (this.#isScrubbing = false));
  }

  scrubAll(): Promise<void> {
    return this.#scrub('all');
  }

  /** Runs `work` after the writes that are queued, and before any later one. */
  betweenWrites(work: () => Promise<void>): Promise<void> {
    return this.#writer.betweenBatches(work);
  }

  /** Resolves to whether the store is several times its share of the memory, and tells the cache so. */
  async checkIsLarge(): Promise<boolean> {
    const large = await this.read(async (store) => store.isLarge?.()).catch((error: unknown) => this.#failure(error));
    if (this.#nodeStore.cache) this.#nodeStore.cache.demand.isStoreLarge = large === true;
    return large === true;
  }

  /** Loads the resident indexes. Until one is loaded, queries read it from the store. */
  async loadResidents(): Promise<void> {
    await this.#cacheLoader.loadResidents().catch((error: unknown) => this.#failure(error));
  }

  /** Finishes the queued writes and syncs them. */
  async stop(): Promise<void> {
    this.#stopped = true;
    try {
      await this.#writer.betweenBatches(() => this.#nodeStore.finish());
    } catch (error) {
      // The next start finds out whether anything was lost.
      if (!(error instanceof StoreError)) throw error;
    }
    await this.kill();
  }

  /** Closes the store at once, without waiting for queued writes or for reads. */
  async kill(): Promise<void> {
    this.#stopped = true;
    await this.#nodeStore.close();
  }

  async #scrub(extent: 'step' | 'all'): Promise<void> {
    await this.read(async (store) => {
      // This check comes first, so that a disk that has been unmounted is not reported as a damaged table.
      await store.checkPresent?.();
      await store.scrub?.(extent).catch((error: unknown) => this.#failure(error, false));
    }).catch((error: unknown) => this.#failure(error));
  }

  #answer(request: NodeRequest<Exclude<Op, 'put'>>): Promise<NodeReply<Op>> {
    switch (request.op) {
      case 'ping':
        return Promise.resolve(undefined);
      case 'get':
      case 'peek':
        return this.#get(request);
      case 'scan':
        return this.#scan(request);
      case 'buckets':
        return this.read((store) => bucketsIn(store, request, (bucket) => this.options.controlPlane.groupOf(bucket)));
      case 'fold':
        return this.#readCaughtUp(request.step, (store) => fold(store, request.step, this.#inGroup(request.groupId)));
      case 'count':
        return this.#readCaughtUp(request.step, (store) =>
          countFold(store, request.step, this.#inGroup(request.groupId)),
        );
      case 'digest':
        return this.#digest(request);
      case 'audit':
        return this.#writer.runTask((store, batch) => audit(store, batch, request.span, request.ringSize));
      case 'clear':
        return this.#clear(request);
    }
  }

  async #get({ op, slot, ids }: NodeRequest<'get' | 'peek'>): Promise<NodeReply<'get'>> {
    const { store, cache } = await this.#forCachedRead();
    const records: NodeReply<'get'> = ids.map(() => undefined);
    const possible: number[] = [];
    for (let at = 0; at < ids.length; at++) if (cache.mayHave(hashOf(ids[at]!), slot.vnode)) possible.push(at);
    if (possible.length === 0) return records;
    const found = await store.getMany(possible.map((at) => objectKey(slot, ids[at]!)));
    for (const [index, at] of possible.entries()) {
      const record = found[index];
      records[at] = record && op === 'get' ? checked(ids[at]!, record) : record;
    }
    return records;
  }

  async #scan({ spec, parts }: NodeRequest<'scan'>): Promise<ScanChunk[]> {
    const opened = await this.#forCachedRead();
    const [{ store, cache }, { clock }] = [opened, this.options];
    void this.#cacheLoader.loadWanted(opened)?.catch((error: unknown) => this.#failure(error));
    const yieldIfBusy = (): Promise<void> | undefined => (clock.isStarved() ? clock.yield() : undefined);
    const names = new StoredNames(spec.selection.bucket);
    const readerOf = (part: ScanPart): ChunkReader => new ChunkReader(store, cache, names, spec, part, yieldIfBusy);
    const chunks = scanVnodes(readerOf, this.#nodeStore.recentWrites, spec, parts);
    return chunks.some((chunk) => chunk instanceof Promise)
      ? Promise.all(chunks as Promise<ScanChunk>[])
      : (chunks as ScanChunk[]);
  }

  /** Gets the store for a read that the cache may answer. Such reads do no I/O, so a long run of them must yield. */
  #forCachedRead(): OpenedStore | Promise<OpenedStore> {
    const { nodeStore, clock } = this.options;
    if (nodeStore.cache)
      void this.#cacheLoader.refreshBloom(nodeStore.cache)?.catch((error: unknown) => this.#failure(error));
    return clock.isStarved() ? clock.yield().then(() => nodeStore.forReading()) : nodeStore.forReading();
  }

  /** Reads the store directly, without a message. */
  async read<Result>(read: (store: Store) => Promise<Result>): Promise<Result> {
    return read((await this.#nodeStore.forReading()).store);
  }

  /** Reads one step of a fold. The first step waits for the queued writes, so that the fold sees them. */
  async #readCaughtUp<Result>(step: FoldStep, read: (store: Store) => Promise<Result>): Promise<Result> {
    if (step.span.gte === '') {
      // A full fold does not need the change log, so it writes nothing and works on a disk that takes no writes.
      await (step.since === undefined ? this.#writer.idle() : this.#writer.runTask(() => Promise.resolve()));
    }
    return this.read(read);
  }

  #digest(request: NodeRequest<'digest'>): Promise<NodeReply<'digest'>> {
    const keepMsOf = (id: ObjectId): number => this.options.controlPlane.keepChangesMs(bucketOf(id));
    return this.read((store) => digest(store, request.step, this.#inGroup(request.groupId), request, keepMsOf));
  }

  #clear({ fencingToken, groupId, step, below }: NodeRequest<'clear'>): Promise<Span | undefined> {
    return this.#writer.runTask(async (store, batch) => {
      if (!this.options.controlPlane.isOpen(fencingToken)) throw new StaleToken();
      const { found, rest } = await readSlot(store, step);
      for (const [id, record] of found) {
        if (checked(id, record) && this.#inGroup(groupId)(id)) removeObject(batch, step.slot, id, record, below);
      }
      this.#housekeeper.countRemoved(batch.length);
      return rest;
    }, true);
  }

  #inGroup(groupId: number): (id: ObjectId) => boolean {
    return (id) => this.options.controlPlane.groupOf(bucketOf(id)) === groupId;
  }

  /** Turns a store's error or a stale token into a reply. Any other error is a bug, and is thrown. */
  #failure(error: unknown, isReadable = true): Failure {
    const { name, onDamage } = this.options;
    if (error instanceof StaleToken) {
      this.options.onRefusal();
      return { ok: false, reason: 'stale', detail: `${name} refused a late message` };
    }
    if (!(error instanceof StoreError)) throw error;
    if (this.#stopped) return down(name);
    const isDamaged = error.kind === 'damaged' || error.kind === 'absent';
    if (isDamaged) onDamage(error, isReadable);
    return { ok: false, reason: isDamaged ? 'damaged' : 'failed', detail: `${name}: ${error.message}` };
  }
}
