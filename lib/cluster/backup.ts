import { encodeState, type Member, type MetadataState } from '../metadata/format.js';
import { Metadata } from '../metadata/metadata.js';
import type { Placement } from '../metadata/placement.js';
import type { MetadataStore } from '../metadata/store.js';
import { Journal } from '../node/journal.js';
import type { NodeName } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { BackupTarget, CopyProgress, Disk, StoreCopier } from '../runtime/runtime.js';
import { StoreError } from '../runtime/store.js';
import { listed, messageOf, RingdexError } from '../util/errors.js';
import { allEnded } from '../util/mutex.js';
import { abortError, type Shutdown, tellProgress } from '../util/signal.js';
import { defectOf } from './cross-check.js';
import type { FailedStores } from './failed-stores.js';
import type { Supervisor } from './supervisor.js';
import type { BackupOptions } from './types.js';

export interface BackupDeps {
  readonly disk: Pick<Disk, 'beginBackup'>;
  readonly shutdown: Shutdown;
  readonly members: ReadonlyMap<NodeName, Member>;
  readonly placement: Pick<Placement, 'partitionsOnlyOn'>;
  readonly metadataStore: Pick<MetadataStore, 'branch' | 'fork' | 'savedVersion'>;
  readonly detector: FailureDetector;
  readonly supervisor: Pick<Supervisor, 'freeze' | 'peek'>;
  readonly failedStores: FailedStores;
}

/**
 * Copies a cluster as a crash at one moment would leave it, so that opening the copy is ordinary crash recovery.
 *
 * Most of each store is copied while writes go on. Then writes wait while the metadata is noted and the rest of the
 * files are pinned. Those are copied after the writes have resumed.
 */
export async function backUp(deps: BackupDeps, dir: string, options: BackupOptions): Promise<void> {
  const { beginBackup } = deps.disk;
  if (!beginBackup)
    throw new RingdexError('UNSUPPORTED', 'a simulated cluster cannot be backed up to a real directory');
  const progress = new Progress(deps.shutdown, options);
  progress.check();
  const target = await beginBackup(dir);
  try {
    await new Backup(deps, target, progress).run();
  } catch (cause) {
    const isSystemError = cause instanceof StoreError || typeof (cause as { code?: unknown }).code === 'string';
    if (cause instanceof RingdexError || !isSystemError) throw cause;
    throw new RingdexError('IO_ERROR', `the backup to ${dir} failed: ${messageOf(cause)}`, { cause });
  } finally {
    await target.close();
  }
}

class Backup {
  readonly #sources = new Map<NodeName, { readonly storeId: string | null; readonly copier: StoreCopier }>();
  /** The stores that could not be copied, each with the cause. The backup does without them if it can. */
  readonly #leftOut = new Map<NodeName, string>();

  constructor(
    private readonly deps: BackupDeps,
    private readonly target: BackupTarget,
    private readonly progress: Progress,
  ) {}

  async run(): Promise<void> {
    try {
      let state: MetadataState | undefined;
      while (!state) {
        const names = await this.#chooseStores();
        await this.#copy(names, (copier) => copier.copyAhead());
        // What could not be read then may have been put right since.
        this.#leftOut.clear();
        const unsound = await this.#unsoundLastHolders();
        const members = [...this.deps.members.keys()];
        state = await this.deps.supervisor.freeze(members, () => this.#capture(members, unsound));
      }
      await this.#copy(withStores(state), (copier) => copier.finish());
      const kept = this.#withoutLeftOut(state);
      this.progress.finish();
      await this.target.commit(encodeState(kept), withStores(kept));
    } finally {
      await Promise.all(Array.from(this.#sources.values(), ({ copier }) => copier.close()));
    }
  }

  /** Gives each store a copier, and returns their nodes. A node's new store has nothing in common with its old one. */
  async #chooseStores(): Promise<NodeName[]> {
    const members = [...this.deps.members.values()].filter(({ storeId }) => storeId !== null);
    for (const { name, storeId } of members) {
      if (storeId === this.#sources.get(name)?.storeId) continue;
      await this.#sources.get(name)?.copier.close();
      this.#sources.set(name, { storeId, copier: await this.target.copierOf(name, this.progress) });
    }
    return members.map(({ name }) => name).filter((name) => !this.deps.failedStores.isOut(name));
  }

  /**
   * The stopped nodes that hold writes which no running node has, and whose stores would be refused at a start, each with
   * the cause. A store that was cut short, swapped or put back from an older copy has intact files, so copying them would
   * not show it. The stores of other stopped nodes are not opened, since a backup can do without them.
   */
  async #unsoundLastHolders(): Promise<Map<NodeName, string>> {
    const { detector, failedStores, members, metadataStore, placement, supervisor } = this.deps;
    const isRunning = (name: NodeName): boolean => detector.isRunning(name);
    const unsound = new Map<NodeName, string>();
    for (const member of members.values()) {
      const { name } = member;
      if (isRunning(name) || failedStores.isOut(name) || placement.partitionsOnlyOn(name, isRunning).length === 0)
        continue;
      const isSound = await supervisor.peek(name, async (store) => {
        if (isRunning(name)) return true;
        const journal = await Journal.recover(store, member.storeId ?? '', 0);
        const defect = defectOf(member, journal, metadataStore.savedVersion);
        // A last holder that lacks only unsynced writes stays in use.
        return defect === undefined || defect === 'unsynced';
      });
      if (!isSound) unsound.set(name, 'its store is missing, damaged or out of date');
    }
    return unsound;
  }

  /** Resolves to the metadata of this moment, or to undefined if a node has joined or has been given a new store. */
  async #capture(frozen: readonly NodeName[], unsound: Map<NodeName, string>): Promise<MetadataState | undefined> {
    const { detector, failedStores, members, metadataStore } = this.deps;
    for (const { name, storeId } of members.values()) {
      if (!frozen.includes(name) || (storeId !== null && storeId !== this.#sources.get(name)?.storeId)) return;
    }
    const state = metadataStore.fork();
    const { withheld, unavailable } = failedStores;
    for (const name of withStores(state)) {
      const cause = withheld.get(name) ?? unavailable.get(name) ?? unsound.get(name);
      if (cause !== undefined && !detector.isRunning(name)) this.#leftOut.set(name, cause);
    }
    await this.#copy(withStores(state), (copier) => copier.capture());
    return state;
  }

  /** Takes one step with each store. It settles only once none is under way. */
  async #copy(names: readonly NodeName[], step: (copier: StoreCopier) => Promise<void>): Promise<void> {
    const copyOne = async (name: NodeName): Promise<void> => {
      await step(this.#sources.get(name)!.copier).catch((error: unknown) => {
        // A failure that may pass, on a node that is running, is no reason to settle for fewer copies.
        if (!(error instanceof StoreError) || (error.kind === 'failed' && this.deps.detector.isRunning(name)))
          throw error;
        this.#leftOut.set(name, error.message);
      });
    };
    await allEnded(names.filter((name) => !this.#leftOut.has(name)).map(copyOne));
    this.progress.check();
  }

  /** The backup's metadata. The stores that are left out are rebuilt from the others when the backup is opened. */
  #withoutLeftOut(state: MetadataState): MetadataState {
    const metadata = Metadata.draftOf(state);
    const { departed, members, placement } = metadata;
    const lost = placement.lostPartitions;
    if (lost.length > 0) {
      const problem = `partitions ${listed(lost)} have lost acknowledged writes, and the loss has not been accepted`;
      throw new RingdexError('COVERAGE_INCOMPLETE', `no backup was made: ${problem}`, { partitions: lost });
    }
    for (const [name, cause] of this.#leftOut) {
      const partitions = placement.partitionsOnlyOn(name, (other) => !this.#leftOut.has(other));
      if (partitions.length > 0) {
        const problem = `only ${name} has every write to partitions ${listed(partitions)}, and it cannot be copied`;
        throw new RingdexError('COVERAGE_INCOMPLETE', `no backup was made: ${problem}: ${cause}`, { partitions });
      }
    }
    for (const name of this.#leftOut.keys()) metadata.forfeitStore(name);
    for (const member of members.values()) member.hasOwnDir = false;
    departed.clear();

    return { ...state, ...metadata.snapshot(), ...this.deps.metadataStore.branch(state) };
  }
}

function withStores({ members }: MetadataState): NodeName[] {
  return members.filter(({ storeId }) => storeId !== null).map(({ name }) => name);
}

/** Reports the bytes copied, and stops the copy if the caller or a close says so. */
class Progress implements CopyProgress {
  #done = 0;
  #total = 0;
  #failure: RingdexError | undefined;

  constructor(
    private readonly shutdown: Shutdown,
    private readonly options: BackupOptions,
  ) {}

  check(): void {
    const { signal } = this.options;
    if (this.#failure) throw this.#failure;
    if (signal?.aborted) throw abortError(signal);
    this.shutdown.check('the cluster was closed before the backup ended');
  }

  expect(bytes: number): void {
    this.#total += bytes;
  }

  advance(bytes: number): void {
    this.check();
    this.#done += bytes;
    // More may yet be expected, and only the last report is to look finished.
    if (this.#done < this.#total) this.#report();
  }

  finish(): void {
    this.#done = this.#total;
    this.#report();
  }

  #report(): void {
    const progress = { done: this.#done, total: this.#total };
    tellProgress(this.options.onProgress, progress, (failure) => (this.#failure ??= failure));
    this.check();
  }
}
