import { type Condition, EVERY_KEY } from '../index/condition.js';
import { conditionsOf, type Expression, isCondition } from '../index/expression.js';
import type { WritePipeline } from '../kv/write.js';
import type { Catalog } from '../metadata/catalog.js';
import type { IndexState, JobState } from '../metadata/format.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { MetadataStore } from '../metadata/store.js';
import type { Address } from '../object/address.js';
import { reissue } from '../object/change.js';
import { composer, type Intent } from '../object/intent.js';
import { byWallClock } from '../object/record.js';
import { type Update, updated } from '../object/update.js';
import { plainSelection, type Selection, unranked } from '../protocol/scan.js';
import type { QueryExecutor } from '../query/executor.js';
import type { SharedQuota } from '../rpc/quota.js';
import type { Requests } from '../rpc/request.js';
import { type ByteString, EVERYTHING } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import { matchOf } from '../vnode/match.js';
import type { FailedWrites } from './failed-writes.js';
import type { JobManager, StartedJob } from './manager.js';
import type { Visit, Walker } from './walker.js';

/** What an `updateWhere` or a `deleteWhere` is to do. Without functions it is plain JSON, and is stored with the job. */
interface WhereSpec {
  readonly selection: Selection;
  /** The declared indexes that the query stood on when the job began. Without them it would mean something else. */
  readonly declared: readonly Pick<IndexState, 'name' | 'path'>[];
  /** Undefined for a delete. */
  readonly update?: Update | undefined;
}

export interface WhereOptions {
  readonly recordsPerSecond?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly quota: SharedQuota | undefined;
}

/** The jobs of `updateWhere` and `deleteWhere`, which change each object that matches a query exactly once. */
export class WhereJobs {
  constructor(
    private readonly requests: Requests,
    private readonly catalog: Catalog,
    private readonly sequencer: Sequencer,
    private readonly metadataStore: Pick<MetadataStore, 'commit'>,
    private readonly pipeline: WritePipeline,
    private readonly executor: QueryExecutor,
    private readonly jobManager: JobManager,
    private readonly failedWrites: FailedWrites,
  ) {}

  /** Stores the job in the metadata, and starts it. Without `update`, it deletes. */
  async start(query: Selection, update: Update | undefined, options: WhereOptions): Promise<StartedJob> {
    const { recordsPerSecond, signal, quota } = options;
    const { bucket, where } = query;
    const kind = update ? 'updateWhere' : 'deleteWhere';
    const fields = conditionsOf(where).map(({ field }) => field.bytes);
    const { indexes } = this.catalog.settings(bucket);
    const used = indexes.filter(({ field, path }) => path !== null && fields.includes(field));
    const selection = { ...unranked(query), distinct: false };
    const spec = { selection, declared: used.map(({ name, path }) => ({ name, path })), update };
    await this.#refuseUnknownNegated(query, kind, signal);
    const hasFunction = Boolean(update?.transform ?? update?.deriver);
    const state = this.jobManager.prepare({ kind, bucket, recordsPerSecond, order: hasFunction ? null : spec });
    await this.metadataStore.commit(({ jobs }) => void jobs.set(state.id, state));
    return this.jobManager.start(state, { run: (walker) => this.#run(walker, spec), quota });
  }

  /** Takes up a job that was running when the cluster last closed. */
  resume(state: JobState): void {
    const spec = state.order as WhereSpec | null;
    this.jobManager.start(state, { run: spec ? (walker) => this.#run(walker, spec) : undefined });
  }

  async #run(walker: Walker, spec: WhereSpec): Promise<void> {
    const { selection } = spec;
    this.#checkDeclared(spec, ['ready', 'building']);
    const visit: Visit = async (request, address, isRetry) => {
      const intent = this.#intentOf(spec, walker.state.id, address.key, isRetry);
      return (await this.pipeline.write(request, address, intent, walker.durability)) ? 'changed' : 'passed';
    };
    const strays = new Set<ByteString>();
    const note = ({ key, partition }: Address): void => {
      const isAsked = selection.keys?.some(([asked]) => asked === key) ?? true;
      if (isAsked && (selection.partitions?.includes(partition) ?? true)) strays.add(key);
    };
    await this.failedWrites.during(walker, note, async () => {
      const begunAt = this.sequencer.next;
      // A node that has returned since may have shown the scan a failed write, which must then reach the others.
      const afterRead = (): Promise<void> =>
        this.sequencer.drainAll().then(() => this.failedWrites.awaitRunningReplicas(walker, begunAt));
      await this.failedWrites.awaitRunningReplicas(walker, begunAt);
      await walker.walk(selection, visit, { ignoresDeclarations: false, afterRead, strays });
    });
    this.#checkDeclared(spec, ['ready']);
  }

  /** The job's id goes into the record with the change, so that a retry or a restart can tell that it has been made. */
  #intentOf(spec: WhereSpec, job: number, key: ByteString, isRetry: boolean): Intent {
    const { selection, update } = spec;
    const decide: Intent['decide'] = (live, context) => {
      this.#checkDeclared(spec, ['ready']);
      // What an earlier attempt left may be on too few replicas, so it is written again.
      if (live ? live.jobs.includes(job) : isRetry && !update) return (seqNo) => reissue(live, seqNo);
      if (!live || !matchOf(selection, key, byWallClock(live, context.timeOffset))) return;
      return composer(key, live, update ? { ...updated(key, live, update, context), job } : {}, context);
    };
    return { needsStored: true, decide };
  }

  #checkDeclared({ selection, declared }: WhereSpec, states: readonly IndexState['state'][]): void {
    const { indexes } = this.catalog.settings(selection.bucket);
    const gone = declared.find(
      ({ name, path }) =>
        !indexes.some((index) => index.name === name && index.path === path && states.includes(index.state)),
    );
    if (gone) throw new RingdexError('INVALID_INDEX', `index ${gone.name} was dropped or changed during the job`);
  }

  /** No object is in an index whose name is misspelt, so its negation would match them all. */
  async #refuseUnknownNegated({ bucket, where }: Selection, kind: string, signal?: AbortSignal): Promise<void> {
    const hasRows = async ({ index, field }: Condition): Promise<boolean> => {
      const all = plainSelection(bucket, { index, field, span: EVERYTHING, regex: undefined, onlyTerm: undefined });
      const request = this.requests.begin({ signal });
      const query = this.executor.open(request, all, { consistency: 'current' }, { ignoresDeclarations: true });
      return (await query.take(1)).length > 0;
    };
    for (const condition of new Map(negatedIn(where).map((one) => [one.field.bytes, one])).values()) {
      const { name, bytes } = condition.field;
      if (this.catalog.index(bucket, bytes) || (await hasRows(condition)) || !(await hasRows(EVERY_KEY))) continue;
      const problem = `${kind} negates ${name}, which has no declaration and no entry, so every object would match`;
      throw new RingdexError('INVALID_INDEX', `${problem}: check its spelling, or declare it with createIndex`);
    }
  }
}

function negatedIn(where: Expression): Condition[] {
  if (isCondition(where)) return [];
  return 'not' in where ? conditionsOf(where.not) : ('and' in where ? where.and : where.or).flatMap(negatedIn);
}
