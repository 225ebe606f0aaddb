import type { JobManager, StartedJob } from '../jobs/manager.js';
import type { Rewriter } from '../jobs/rewriter.js';
import type { Visit, Walker } from '../jobs/walker.js';
import type { FeedWrites } from '../kv/feed-writes.js';
import type { WritePipeline } from '../kv/write.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Moment } from '../metadata/feed-settings.js';
import type { JobState } from '../metadata/format.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { MetadataStore } from '../metadata/store.js';
import type { ClusterTime } from '../metadata/time.js';
import type { BucketProps } from '../metadata/types.js';
import { bucketId, type BucketId } from '../object/address.js';
import { reissue } from '../object/change.js';
import { CHANGES_FIELD, type FeedSettings, hasValidMark, numberTerm } from '../object/feed-mark.js';
import type { Intent } from '../object/intent.js';
import type { SeqNo } from '../object/record.js';
import { feedSelection } from '../protocol/scan.js';
import type { QueryExecutor } from '../query/executor.js';
import type { RequestContext, Requests } from '../rpc/request.js';
import type { ByteString } from '../util/bytes.js';
import { allEnded } from '../util/mutex.js';

export interface FeedJobsDeps {
  readonly catalog: Catalog;
  readonly sequencer: Sequencer;
  readonly time: Pick<ClusterTime, 'now'>;
  readonly metadataStore: Pick<MetadataStore, 'commit'>;
  readonly requests: Requests;
  readonly feedWrites: Pick<FeedWrites, 'noteProps'>;
  readonly pipeline: WritePipeline;
  readonly executor: QueryExecutor;
  readonly jobManager: JobManager;
  readonly rewriter: Rewriter;
}

/** Every change of props comes through here, since it may turn a feed on or off. A job then marks or unmarks the objects. */
export class FeedJobs {
  constructor(private readonly deps: FeedJobsDeps) {}

  /** Changes a bucket's props. If that turns its feed on or off, it resolves once the objects have followed. */
  async setProps(bucket: BucketId, given: Partial<BucketProps> | undefined): Promise<void> {
    const drafts = this.#drafts(bucket);
    const job = await this.#commit((metadata, moment) => {
      const before = metadata.catalog.settings(bucket).feed;
      metadata.catalog.setProps(bucket, given, moment);
      return before?.since === metadata.catalog.settings(bucket).feed?.since ? undefined : enlist(metadata, drafts);
    });
    if (job) await this.start(job).job.done;
  }

  /** The same for a type. Its buckets are not listed anywhere, so each one's feed is filled when it is first read. */
  async updateType(name: ByteString, given: Partial<BucketProps>): Promise<void> {
    const { catalog, executor, requests } = this.deps;
    const isTurnedOff = given.keepChangesMs === null && Boolean(catalog.type(name).props.keepChangesMs);
    const names = isTurnedOff ? await executor.listBuckets(requests.begin(), name) : [];
    const drafts = names.map((one) => this.#drafts(bucketId(name, one)));
    const jobs = await this.#commit((metadata, moment) => {
      metadata.catalog.updateType(name, given, moment);
      return drafts
        .filter(({ dropFeed }) => !metadata.catalog.settings(dropFeed.bucket).feed)
        .map((one) => enlist(metadata, one));
    });
    await allEnded(jobs.map((job) => this.start(job).job.done));
  }

  /** Waits until every object of a bucket that has a feed is in it. */
  async awaitFilled(request: RequestContext, bucket: BucketId): Promise<void> {
    const { catalog, metadataStore } = this.deps;
    while (catalog.settings(bucket).feed && !catalog.isFeedFilled(bucket)) {
      const drafts = this.#drafts(bucket);
      const enlisting = metadataStore.commit((metadata) => enlist(metadata, drafts));
      await request.race(
        enlisting.then((job) => this.start(job).job.done),
        'the change feed was not filled',
      );
    }
  }

  /** Starts a job that has been committed, or takes it up after a restart. */
  start(job: JobState): StartedJob {
    const { catalog, jobManager, rewriter } = this.deps;
    const { bucket, kind, order } = job;
    const intent = markingIntent(() => catalog.settings(bucket).feed);
    return jobManager.start(job, {
      run: (walker) => (kind === 'fillFeed' ? rewriter.rewriteAll(walker, intent) : this.#unmark(walker, intent)),
      onEnd: (failure) => {
        const isFilled = kind === 'fillFeed' && failure === undefined && catalog.settings(bucket).feed?.since === order;
        if (isFilled) catalog.setFeedFilled(bucket, order as SeqNo);
      },
    });
  }

  /** Visits the records that have a mark, tombstones too. Any later mark is of a feed that has been turned on again. */
  async #unmark(walker: Walker, intent: Intent): Promise<void> {
    const below = this.deps.sequencer.next;
    await this.deps.sequencer.drainAll();
    const selection = feedSelection(walker.state.bucket, CHANGES_FIELD, { gte: '', lt: numberTerm(below) });
    const visit: Visit = async (request, address) =>
      (await this.deps.pipeline.write(request, address, intent, walker.durability)) ? 'changed' : 'matched';
    return walker.walk(selection, visit, { ignoresDeclarations: true });
  }

  #drafts(bucket: BucketId): Drafts {
    const draft = (kind: keyof Drafts): JobState => this.deps.jobManager.prepare({ kind, bucket, order: null });
    return { fillFeed: draft('fillFeed'), dropFeed: draft('dropFeed') };
  }

  /** A commit runs twice. Both runs must give a feed the same `since`, which must be taken after all earlier changes. */
  async #commit<Result>(change: (metadata: Metadata, moment: Moment) => Result): Promise<Result> {
    const { feedWrites, metadataStore, sequencer, time } = this.deps;
    let seqNo: SeqNo | undefined;
    const result = await metadataStore.commit((metadata) =>
      change(metadata, { seqNo: (seqNo ??= sequencer.take()), now: time.now() }),
    );
    feedWrites.noteProps();
    return result;
  }
}

type Drafts = Readonly<Record<'fillFeed' | 'dropFeed', JobState>>;

/** Lists the job that the bucket's feed needs now, unless that is running already. A fill's `order` is the feed's `since`. */
function enlist({ catalog, jobs }: Metadata, { fillFeed, dropFeed }: Drafts): JobState {
  const { bucket } = fillFeed;
  const { feed } = catalog.settings(bucket);
  const isSame = (job: JobState): boolean =>
    job.kind === 'fillFeed' && job.bucket === bucket && job.order === feed?.since;
  const job = feed ? ([...jobs.values()].find(isSame) ?? { ...fillFeed, order: feed.since }) : dropFeed;
  if (!feed) catalog.setFeedFilled(bucket, undefined);
  jobs.set(job.id, job);
  return job;
}

/** Stores a record again if its mark does not suit the feed as it is now. Every write gets the mark that does. */
function markingIntent(feedNow: () => FeedSettings | undefined): Intent {
  return {
    needsStored: true,
    decide(live, _, stored) {
      const feed = feedNow();
      const isRight = feed ? hasValidMark(stored, feed) || !live : !stored?.mark;
      return isRight ? undefined : (seqNo) => reissue(live, seqNo);
    },
  };
}
