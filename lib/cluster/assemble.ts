// The composition root. It makes each module once, in the order of the layers, and hands it the others that it uses.
// biome-ignore-all format: A module's dependencies are easier to compare on a line or two than on fifteen.
import { FaultInjector } from '../faults/injector.js';
import { FeedJobs } from '../feed/jobs.js';
import { Backfill } from '../indexing/backfill.js';
import { LookupQueries } from '../indexing/lookup-scan.js';
import { LookupWrites } from '../indexing/lookup-writes.js';
import { IndexManager } from '../indexing/manager.js';
import { Mappings } from '../indexing/mappings.js';
import { UniqueTerms } from '../indexing/unique.js';
import { FailedWrites } from '../jobs/failed-writes.js';
import { JobManager } from '../jobs/manager.js';
import { Rewriter } from '../jobs/rewriter.js';
import { WhereJobs } from '../jobs/where.js';
import { FeedWrites } from '../kv/feed-writes.js';
import { Getter } from '../kv/get.js';
import { DoubtResolver } from '../kv/in-doubt.js';
import { Locks } from '../kv/locks.js';
import { QuorumWriter } from '../kv/quorum-write.js';
import { ReplicaReader } from '../kv/read.js';
import { ReadRepair } from '../kv/read-repair.js';
import { ReadSets } from '../kv/read-sets.js';
import { Renewals } from '../kv/renewals.js';
import { Reservations } from '../kv/reservations.js';
import { WritePipeline } from '../kv/write.js';
import type { MetadataState } from '../metadata/format.js';
import { checkNotOutvoted, recoverMetadata } from '../metadata/recovery.js';
import { Sequencer } from '../metadata/sequencer.js';
import { initialState, MetadataStore } from '../metadata/store.js';
import { ClusterTime, leaseLeftMs } from '../metadata/time.js';
import { MemoryBudget } from '../node/budget.js';
import { QueryExecutor } from '../query/executor.js';
import { Planner } from '../query/planner.js';
import { AntiEntropy } from '../replication/anti-entropy.js';
import { ShardCopier } from '../replication/copier.js';
import { Pacer } from '../replication/pacer.js';
import { Replicator } from '../replication/replicator.js';
import { Transfers } from '../replication/transfers.js';
import { FailureDetector } from '../rpc/failure-detector.js';
import { BackgroundRpc, Network } from '../rpc/network.js';
import { Requests } from '../rpc/request.js';
import { Router } from '../rpc/router.js';
import type { Runtime } from '../runtime/runtime.js';
import { Counters, Events } from '../runtime/telemetry.js';
import { CommitLog } from '../transactions/commit-log.js';
import { Committer } from '../transactions/committer.js';
import { Finisher } from '../transactions/finisher.js';
import { Homes } from '../transactions/homes.js';
import { Transactions } from '../transactions/transactions.js';
import { Shutdown, Signal } from '../util/signal.js';
import { backUp } from './backup.js';
import { controlPlaneOf } from './control-plane.js';
import { FailedStores } from './failed-stores.js';
import { FeedService } from './feed-service.js';
import { CallGate } from './gate.js';
import { Inspector } from './inspect.js';
import { Lifecycle } from './lifecycle.js';
import { Maintenance } from './maintenance.js';
import { Membership } from './membership.js';
import { Meter } from './metrics.js';
import { ObjectService } from './object-service.js';
import { QueryService } from './query-service.js';
import { Settler } from './settle.js';
import { statusOf } from './status.js';
import { StoreOpener } from './store-opener.js';
import { Supervisor } from './supervisor.js';
import { TransactionService } from './transaction-service.js';
import type { BackupOptions, ClusterSettings, ClusterStatus } from './types.js';

/** The options of one opening of a cluster, with their defaults filled in. */
export type Settings = { readonly [Name in Exclude<keyof ClusterSettings, 'seed'>]-?: NonNullable<ClusterSettings[Name]> };

export interface AssemblyOptions extends Settings {
  /** Used only if the disk holds no cluster. */
  readonly shape: Parameters<typeof initialState>[1];
  /** Where a new cluster's sequence numbers begin, if it is to hold the objects of another. */
  readonly firstSeqNo?: number | undefined;
  readonly acceptClock: boolean | undefined;
  readonly acceptLoss: boolean | undefined;
}

/** What the API's handles are made from, and what the simulator and the tests look into. Of the store, only `Lifecycle` has it. */
export type Modules = Wired & { readonly lifecycle: Lifecycle };
export type Wired = ReturnType<typeof wire>;

/** Puts a cluster together on any runtime, from its metadata if it has any. No node is started. */
export async function assemble(runtime: Runtime, options: AssemblyOptions): Promise<Modules> {
  const { clock, disk } = runtime;
  const copies = await disk.readMetadata();
  const recovered = copies.length > 0 ? recoverMetadata(copies, disk.nodeDirs) : undefined;
  if (recovered && !options.acceptLoss) checkNotOutvoted(recovered);
  const state = recovered?.state ?? newState(runtime, options);
  const waitMs = leaseLeftMs(state, clock.now());
  if (waitMs > 0) await new Promise<void>((resolve) => clock.after(waitMs, resolve, true));
  const modules = wire(new FaultInjector(runtime), state, options);
  const { events, time } = modules;
  if (options.acceptClock) time.acceptWallClock();
  if (recovered?.controlFile) events.emit('metadataRecovered', { controlFile: recovered.controlFile });
  return { ...modules, lifecycle: new Lifecycle(modules) };
}

// oxlint-disable-next-line typescript/explicit-function-return-type -- The type would only repeat the last statement.
function wire(injector: FaultInjector, state: MetadataState, settings: Settings) {
  const { runtime } = injector;
  const { clock, disk, transport } = runtime;
  const { consistency, sync, timeoutMs, transferBatch } = settings;
  const { clusterId } = state;
  const isNew = state.version === 0 && state.members.every(({ storeId }) => storeId === null);
  const [shutdown, changes, events, counters] = [new Shutdown(), new Signal(), new Events(), new Counters()];

  // metadata
  const time = new ClusterTime(clock, state);
  const sequencer = new Sequencer(state.stampFloor, state.owners.length);
  const metadataStore = new MetadataStore(state, runtime, sequencer, time);
  const metadata = metadataStore.live;
  const { catalog, departed, jobs, members, placement, transacting } = metadata;

  // rpc
  const detector = new FailureDetector();
  const network = new Network(transport, clock, detector, timeoutMs);
  const rpc = new BackgroundRpc(network, detector, changes);
  const requests = new Requests({ clock, disk, network, detector, metadataStore, changes, shutdown, timeoutMs }, members);
  const router = new Router(detector, shutdown, (shard) => replicator.prioritize(shard));

  // kv, with the lookup indexes that its writes keep up
  const [readSets, reservations] = [new ReadSets(), new Reservations(changes)];
  const feedWrites = new FeedWrites(sequencer, time);
  const locks = new Locks(reservations);
  const renewals = new Renewals(time, changes);
  const reader = new ReplicaReader(catalog, placement, sequencer, router);
  const quorumWriter = new QuorumWriter({ catalog, placement, sequencer, metadataStore, detector, feedWrites, counters });
  const doubtResolver = new DoubtResolver(catalog, sequencer, time, quorumWriter, counters, sync);
  const readRepair = new ReadRepair(catalog, sequencer, time, locks);
  const getter = new Getter(requests, sequencer, time, locks, renewals, reservations, reader, doubtResolver, readRepair,
    counters);
  const mappings = new Mappings(catalog, placement, sequencer, router, locks, quorumWriter);
  const uniqueTerms = new UniqueTerms(catalog, placement, time, locks, reader, doubtResolver, mappings);
  const lookupWrites = new LookupWrites(mappings, uniqueTerms);
  const pipeline = new WritePipeline(clock, time, catalog, (job) => metadata.isJobLive(job), locks, renewals, readSets,
    reader, quorumWriter, doubtResolver, lookupWrites);

  // query, jobs and indexing
  const planner = new Planner(catalog, placement, sequencer, detector, router, counters);
  const lookups = new LookupQueries(catalog, mappings);
  const executor = new QueryExecutor({ clock, time, catalog, metadata, locks, planner, renewals, lookups, consistency,
    memoryBytes: settings.memoryBytes });
  const failedWrites = new FailedWrites(catalog, sequencer, detector, quorumWriter, reservations);
  const jobManager = new JobManager({ clock, shutdown, requests, catalog, placement, metadata, metadataStore, sequencer,
    executor });
  const whereJobs = new WhereJobs(requests, catalog, sequencer, metadataStore, pipeline, executor, jobManager,
    failedWrites);
  const rewriter = new Rewriter(sequencer, pipeline, failedWrites);
  const backfill = new Backfill(sequencer, rewriter, mappings);
  const indexManager = new IndexManager(requests, changes, catalog, jobs, metadataStore, executor, jobManager,
    backfill, () => supervisor.loadResidents());

  // feed and transactions
  const feedJobs = new FeedJobs({ catalog, sequencer, time, metadataStore, requests, feedWrites, pipeline, executor,
    jobManager, rewriter });
  const finisher = new Finisher(clock, shutdown, reservations, timeoutMs / 20);
  const homes = new Homes(transacting, sequencer, metadataStore);
  const commitLog = new CommitLog({ catalog, placement, sequencer, homes, requests, reservations,
    readSets, quorumWriter, executor, finisher, sync });
  const committer = new Committer(catalog, locks, renewals, quorumWriter, lookupWrites, commitLog, injector.writes, sync);
  const runner = new Transactions({ catalog, sequencer, time, locks, reservations, readSets, reader, doubtResolver,
    pipeline }, committer, counters);

  // replication
  const pacer = new Pacer(clock, requests, () => replicator.hasUrgent);
  const transfers = new Transfers(placement, detector, rpc, pacer, events);
  const copier = new ShardCopier(placement, members, sequencer, metadataStore, detector, rpc, pacer, counters,
    transferBatch);
  const replicator: Replicator = new Replicator(clock, shutdown, changes, placement, sequencer, detector, copier,
    transfers, pacer, network.attemptMs / 16);
  const antiEntropy = new AntiEntropy({ requests, placement, members, time, detector, rpc, readRepair }, events,
    shutdown);

  // cluster
  const budget = new MemoryBudget(settings.memoryBytes, () => members.size);
  const controlPlane = controlPlaneOf(metadataStore, sequencer, time);
  const opener = new StoreOpener(clusterId, disk, members, placement, sequencer, metadataStore, controlPlane, budget);
  const failedStores = new FailedStores(metadata, placement, metadataStore, detector, events, counters);
  const supervisor: Supervisor = new Supervisor({ clock, disk, transport, shutdown, members, departed, placement,
    sequencer, metadataStore, detector, controlPlane, opener, failedStores, counters, sync });
  const membership = new Membership({ disk, members, departed, placement, metadataStore, detector, supervisor,
    failedStores });
  const maintenance = new Maintenance(clock, disk, shutdown, members, catalog, placement, metadataStore, time,
    planner, supervisor, membership, settings.antiEntropy ? antiEntropy : undefined);
  const gate = new CallGate(shutdown);
  const settler = new Settler(requests, gate, placement, members, detector, network, replicator, antiEntropy,
    supervisor, failedStores, maintenance, finisher);
  const status = (): Omit<ClusterStatus, 'toString'> => statusOf({ disk, members, catalog, placement, metadataStore, time,
    detector, transfers, jobManager, finisher, supervisor, failedStores, budget });
  const backup = (dir: string, options: BackupOptions): Promise<void> =>
    backUp({ disk, shutdown, members, placement, metadataStore, detector, supervisor, failedStores }, dir, options);
  const inspector = new Inspector(catalog, placement, detector, supervisor);
  const meter = new Meter(clock, counters, shutdown);
  const objects = new ObjectService(clock, shutdown, catalog, requests, getter, pipeline, gate, meter, injector.writes, settings);
  const queries = new QueryService(shutdown, requests, executor, gate, meter);
  const feeds = new FeedService({ clusterId, shutdown, time, catalog, placement, sequencer, metadataStore, locks, reader,
    doubtResolver, getter, feedWrites, pipeline, executor, feedJobs, sync }, requests, gate);
  const transactions = new TransactionService(clock, requests, runner, meter);

  return { clusterId, isNew, settings, clock, disk, injector, shutdown, changes, events, counters, budget, time, metadata,
    metadataStore, catalog, placement, members, departed, jobs, detector, network, requests, objects, queries,
    jobManager, whereJobs, indexManager, replicator, antiEntropy, supervisor, membership, maintenance, settler, gate,
    meter, inspector, status, backup, feedJobs, feeds, commitLog, transactions, sequencer, executor, pipeline };
}

function newState(runtime: Runtime, { shape, firstSeqNo = 0 }: AssemblyOptions): MetadataState {
  const state = initialState(newClusterId(runtime), shape);
  return { ...state, stampFloor: Math.max(state.stampFloor, firstSeqNo) };
}

/** Two clusters on disk must be told apart by their files, even if they were created with one seed. */
function newClusterId({ clock, disk, random }: Runtime): string {
  return (random.below(2 ** 48) + (disk.nodeDirs ? clock.now() : 0)).toString(36);
}
