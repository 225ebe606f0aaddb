import { isMapped } from '../index/declaration.js';
import { checkMayRetry, type IndexedChange, type IndexUpkeep } from '../kv/index-upkeep.js';
import { type Locks, NO_LOCK } from '../kv/locks.js';
import { durabilityOf } from '../kv/quorum.js';
import type { QuorumWriter } from '../kv/quorum-write.js';
import type { Renewals } from '../kv/renewals.js';
import type { Catalog } from '../metadata/catalog.js';
import type { ObjectId } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';
import { RingdexError } from '../util/errors.js';
import { batchesOf, type DurabilityOf } from './commit.js';
import type { CommitLog } from './commit-log.js';
import type { Draft, Workspace } from './workspace.js';

/** Stands between the caller and the commit. `faults` provides it, to lose the request or its answer. */
export interface CommitFaults {
  pass<Result>(ids: readonly ObjectId[], commit: () => Promise<Result>): Promise<Result>;
}

/** Takes a run that has ended to its commit: it locks the written keys, keeps up their indexes, and checks the reads. */
export class Committer {
  constructor(
    private readonly catalog: Catalog,
    private readonly locks: Locks,
    private readonly renewals: Renewals,
    private readonly quorumWriter: QuorumWriter,
    private readonly indexUpkeep: IndexUpkeep,
    private readonly commitLog: CommitLog,
    private readonly faults: CommitFaults,
    private readonly sync: boolean,
  ) {}

  /** Resolves to false, with nothing written, if what the run has read no longer holds. */
  async commit(request: RequestContext, workspace: Workspace): Promise<boolean> {
    const { changed } = workspace;
    if (changed.length === 0) return true;
    if (!workspace.isValid) return false;
    await workspace.holds.hold(changed.map(({ address }) => address.id));
    return this.locks.run(request, NO_LOCK, async () => {
      if (!workspace.isValid) return false;
      const endings = changed.map(({ address, live }) => this.renewals.begin(address, live));
      try {
        return await this.#commitLocked(request, workspace, changed);
      } catch (error) {
        // A unique term was judged by what the run had read.
        if (error instanceof RingdexError && error.holder !== undefined && !workspace.isValid) return false;
        throw error;
      } finally {
        for (const end of endings) end?.();
      }
    });
  }

  #commitLocked(request: RequestContext, workspace: Workspace, changed: readonly Required<Draft>[]): Promise<boolean> {
    const durabilityIn: DurabilityOf = (bucket) => durabilityOf(this.catalog.settings(bucket).props, this.sync);
    const writes = changed.map(({ address, stored, written }) => ({ address, previous: stored, object: written }));
    for (const [first] of batchesOf(changed))
      this.quorumWriter.begin(request, [first!.address], durabilityIn(first!.address.bucket)).checkFeasible();
    return this.commitLog.withHome(request, writes, durabilityIn, (commit) => {
      const ids = writes.map(({ address }) => address.id);
      return this.#withUpkeep(request, workspace, durabilityIn, () => this.faults.pass(ids, commit));
    });
  }

  /** Reserves unique terms and stores mappings, and then calls `commit` if the run's reads still hold. */
  async #withUpkeep(
    request: RequestContext,
    workspace: Workspace,
    durabilityIn: DurabilityOf,
    commit: () => Promise<void>,
  ): Promise<boolean> {
    let isStored = false;
    const store = async (): Promise<boolean> => {
      // Nothing is awaited between this check and the reservation of the keys.
      if (!workspace.isValid) return false;
      await commit();
      return (isStored = true);
    };
    const mapped = workspace.changed.flatMap(({ address, live, written }): IndexedChange[] => {
      const { indexes } = this.catalog.settings(address.bucket);
      if (!indexes.some(isMapped)) return [];
      // The read has ruled out every write in doubt.
      const basis = { live, isExact: true, isInDoubt: false };
      return [
        { address, basis, indexes, next: written, durability: durabilityIn(address.bucket), wasStored: () => isStored },
      ];
    });
    while (
      !(await (mapped.length > 0 ? this.indexUpkeep.around(request, mapped, store, workspace.outlook) : store()))
    ) {
      if (!workspace.isValid) return false;
      checkMayRetry(request);
    }
    return true;
  }
}
