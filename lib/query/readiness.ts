import { conditionsOf } from '../index/expression.js';
import type { Locks } from '../kv/locks.js';
import type { Catalog } from '../metadata/catalog.js';
import type { IndexState } from '../metadata/format.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Selection } from '../protocol/scan.js';
import type { RequestContext } from '../rpc/request.js';
import { RingdexError } from '../util/errors.js';

export interface ReadinessDeps {
  readonly catalog: Catalog;
  readonly metadata: Pick<Metadata, 'jobOn'>;
  readonly locks: Pick<Locks, 'isOverloaded'>;
}

/** Keeps a query off declared indexes that are not ready, so that it never gives a short answer. */
export class Readiness {
  #all: readonly IndexState[] | undefined;
  #relied: readonly IndexState[] | undefined;

  constructor(
    private readonly deps: ReadinessDeps,
    private readonly request: RequestContext,
    private readonly selection: Selection,
    private readonly usesLookup: boolean,
  ) {
    if (usesLookup) this.#relied = this.#reliedOn();
  }

  /** Call before reading. It waits for builds, for as long as the timeout allows. A build at full speed is no trouble. */
  wait(): Promise<void> | undefined {
    if (this.#relied) return;
    const relied = this.#reliedOn();
    const unready = relied.find(({ state }) => state !== 'ready');
    if (!unready) return void (this.#relied = relied);
    const request = this.request;
    request.checkAborted();
    request.checkOpen();
    if (unready.state === 'building' && !unready.pausedBuild && request.leftMs > 0) {
      const visited = this.#visitedBy(unready);
      return request.awaitChange(request.leftMs).then(() => {
        const isReady = this.#reliedOn().every(({ state }) => state === 'ready');
        const isQueued = visited !== undefined && this.deps.locks.isOverloaded;
        if (isReady || isQueued || this.#visitedBy(unready) !== visited) request.noteProgress();
        return this.wait();
      });
    }
    const why = {
      building: unready.pausedBuild
        ? 'was being built at a restart: call createIndex again, through the handle with its function'
        : "is still being built: await its job's done",
      failed: 'failed to build: create it again, or drop it',
      dropping: 'is being dropped',
      ready: '',
    };
    throw new RingdexError('INVALID_INDEX', `index ${unready.name} ${why[unready.state]}`);
  }

  /** Call after reading. */
  verify(): void {
    if (this.#all === this.deps.catalog.settings(this.selection.bucket).indexes) return;
    const [before, now] = [this.#relied!, this.#reliedOn()];
    const changed = before.find((index) => !now.includes(index)) ?? now.find((index) => !before.includes(index));
    if (changed)
      throw new RingdexError('INVALID_INDEX', `index ${changed.name} was created or dropped during the query`);
  }

  /** How many objects the index's build has visited. Undefined if it is held to a rate, and so may take any time. */
  #visitedBy({ field }: IndexState): number | undefined {
    const build = this.deps.metadata.jobOn(this.selection.bucket, field);
    return build?.recordsPerSecond === undefined ? build?.matched : undefined;
  }

  #reliedOn(): readonly IndexState[] {
    const { bucket, where } = this.selection;
    this.#all = this.deps.catalog.settings(bucket).indexes;
    if (this.#all.length === 0) return this.#all;
    const fields = conditionsOf(where).map(({ field }) => field.bytes);
    const isBuilt = ({ path, derivedBy, isUndone }: IndexState): boolean =>
      (path ?? derivedBy) !== undefined && !isUndone;
    return this.#all.filter((index) => (isBuilt(index) || this.usesLookup) && fields.includes(index.field));
  }
}
