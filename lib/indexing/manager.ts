import { parseCondition } from '../index/condition.js';
import type { IndexDeclaration } from '../index/declaration.js';
import type { Deriver } from '../index/entries.js';
import type { Field } from '../index/term.js';
import type { JobManager, StartedJob } from '../jobs/manager.js';
import type { Walker } from '../jobs/walker.js';
import type { Catalog } from '../metadata/catalog.js';
import type { IndexState, JobState } from '../metadata/format.js';
import type { Metadata } from '../metadata/metadata.js';
import type { MetadataStore } from '../metadata/store.js';
import type { BucketId } from '../object/address.js';
import { plainSelection } from '../protocol/scan.js';
import type { QueryExecutor } from '../query/executor.js';
import type { Requests } from '../rpc/request.js';
import type { ByteString } from '../util/bytes.js';
import { ignoreFailure, RingdexError } from '../util/errors.js';
import type { Signal } from '../util/signal.js';
import type { Backfill } from './backfill.js';
import { declare, type Fit, fitOf } from './declare.js';

/** A handle's function is tried on this many objects. */
const SAMPLE_ROWS = 64;

/** What `createIndex` asks for, once its arguments have been checked. */
export interface IndexRequest extends Pick<IndexDeclaration, 'path' | 'fields' | 'lookup' | 'unique'> {
  readonly resident: boolean | undefined;
  /** The `indexes` function of the handle. A field index has no use for it. */
  readonly deriver: Deriver | undefined;
  readonly recordsPerSecond: number | undefined;
  readonly signal: AbortSignal | undefined;
}

/** Declares and drops indexes. A job takes each from `building` to `ready` or `failed`, or from `dropping` to nothing. */
export class IndexManager {
  constructor(
    private readonly requests: Requests,
    private readonly changes: Signal,
    private readonly catalog: Catalog,
    private readonly jobs: Metadata['jobs'],
    private readonly metadataStore: Pick<MetadataStore, 'commit'>,
    private readonly executor: QueryExecutor,
    private readonly jobManager: JobManager,
    private readonly backfill: Backfill,
    /** Has every running node load the indexes that are declared resident, and let the others go. */
    private readonly loadResidents: () => Promise<void>,
  ) {}

  /** Stores the declaration, and starts its build. The same call again joins that build. */
  async create(bucket: BucketId, parsed: Field, given: IndexRequest): Promise<StartedJob> {
    const { name, bytes: field } = parsed;
    const { path, fields, lookup, unique, resident, recordsPerSecond } = given;
    const fit = path === null && given.deriver ? await this.#fitOf(bucket, parsed, given) : undefined;
    const deriver = path === null && fit !== 'unrelated' ? given.deriver : undefined;
    const wanted = { name, field, path, fields, lookup, unique, derivedBy: deriver?.id };
    const build = this.jobManager.prepare({ kind: 'createIndex', bucket, recordsPerSecond, order: field });
    const state = await this.metadataStore.commit((metadata) => {
      const { catalog, jobs } = metadata;
      const before = catalog.index(bucket, field);
      const paused = before?.derivedBy === wanted.derivedBy ? before?.pausedBuild : undefined;
      const isLive = declare(catalog, bucket, wanted, resident, fit);
      const running = metadata.jobOn(bucket, field);
      if (running && !isLive) jobs.delete(running.id);
      const job = (isLive && running) || Object.assign(build, paused && { ...paused, id: build.id, recordsPerSecond });
      jobs.set(job.id, job);
      return job;
    });
    return this.#start(state, deriver);
  }

  /** Resolves once the entries and mappings are gone. An index that is not declared is no error. */
  async drop(bucket: BucketId, field: ByteString): Promise<void> {
    const drop = this.jobManager.prepare({ kind: 'dropIndex', bucket, order: field });
    const state = await this.metadataStore.commit((metadata) => {
      const { catalog, jobs } = metadata;
      const existing = catalog.index(bucket, field);
      const job = metadata.jobOn(bucket, field);
      if (!existing || job?.kind === 'dropIndex') return job;
      if (job) jobs.delete(job.id);
      catalog.setIndex(bucket, field, { ...existing, pausedBuild: undefined, state: 'dropping' });
      jobs.set(drop.id, drop);
      return drop;
    });
    if (state) await this.#start(state).job.done;
  }

  /** Takes up a job after a restart. A function cannot be stored, so a build that needs one waits for `createIndex`. */
  resume(job: JobState): void {
    const { state, derivedBy } = this.#indexOf(job);
    if (state !== 'building' || derivedBy === undefined) return void this.#start(job);
    this.jobs.delete(job.id);
    this.#change(job, { pausedBuild: job });
  }

  async #fitOf(bucket: BucketId, field: Field, { deriver, signal }: IndexRequest): Promise<Fit | undefined> {
    const { name, bytes, kind } = field;
    if ((this.catalog.index(bucket, bytes)?.state ?? 'ready') !== 'ready') return;
    if (kind === 'geo') return 'same';
    const selection = plainSelection(bucket, parseCondition({ index: name }));
    const request = this.requests.begin({ signal });
    const query = this.executor.open(request, selection, { consistency: 'current' }, { output: 'objects' });
    const rows = await query.take(SAMPLE_ROWS);
    const sample = rows.flatMap((row) => query.takeObject(row).siblings);
    return fitOf(deriver!, bytes, sample);
  }

  #start(job: JobState, deriver?: Deriver): StartedJob {
    return this.jobManager.start(job, {
      run: (walker) => this.#run(walker, deriver),
      onEnd: (failure) => this.#end(job, failure),
    });
  }

  async #run(walker: Walker, deriver: Deriver | undefined): Promise<void> {
    const { state: job } = walker;
    // A drop or a new build takes the place of its index's build, and begins once that has stopped.
    const isReplaced = ({ id, kind, bucket, order }: JobState): boolean =>
      id < job.id && kind === 'createIndex' && bucket === job.bucket && order === job.order;
    await Promise.all(this.jobManager.list(isReplaced).map((build) => build.cancel().catch(ignoreFailure)));
    await this.loadResidents();
    if (!this.jobs.has(job.id))
      throw new RingdexError('ABORTED', 'the index was dropped or declared anew during its build');
    const index = this.#indexOf(job);
    if (index.state === 'ready') return;
    if (job.kind === 'dropIndex') return this.backfill.remove(walker, index);
    if (index.state === 'building') await this.backfill.add(walker, index, deriver);
    if (job.firstFailure && job.foundTerms && this.jobs.has(job.id)) await this.#undo(walker);
  }

  /** A failed build gives a field that had terms of its own back as it was, so that queries of it work again. */
  async #undo(walker: Walker): Promise<void> {
    const { state: job } = walker;
    const { path, isRebuild } = this.#indexOf(job);
    // The terms that a function has added are right and stay, so the field is neither complete nor as it was.
    if (path === null && (job.changed > 0 || isRebuild)) return;
    this.#change(job, { state: 'dropping' });
    await this.backfill.remove(walker, this.#indexOf(job));
    if (this.jobs.has(job.id)) this.#change(job, { isUndone: true });
  }

  #end(job: JobState, failure: string | undefined): void {
    const { state, field } = this.#indexOf(job);
    if (state === 'ready') return;
    if (failure === undefined && job.kind === 'dropIndex') this.catalog.setIndex(job.bucket, field, undefined);
    else this.#change(job, { state: failure === undefined ? 'ready' : 'failed', failure, isRebuild: undefined });
    this.changes.notify();
  }

  #indexOf({ bucket, order }: JobState): IndexState {
    return this.catalog.index(bucket, order as ByteString)!;
  }

  #change(job: JobState, changes: Partial<IndexState>): void {
    const index = this.#indexOf(job);
    this.catalog.setIndex(job.bucket, index.field, { ...index, ...changes });
  }
}
