import type { JobManager } from '../jobs/manager.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Member } from '../metadata/format.js';
import type { Placement } from '../metadata/placement.js';
import type { MetadataStore } from '../metadata/store.js';
import type { ClusterTime } from '../metadata/time.js';
import type { MemoryBudget } from '../node/budget.js';
import { splitBucketId } from '../object/address.js';
import type { Transfers } from '../replication/transfers.js';
import type { NodeName } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Disk } from '../runtime/runtime.js';
import type { Finisher } from '../transactions/finisher.js';
import { toText } from '../util/bytes.js';
import { listed } from '../util/errors.js';
import type { CachePool } from '../vnode/cache-pool.js';
import { indexPrefix } from '../vnode/keys.js';
import type { FailedStores } from './failed-stores.js';
import { spacingWarnings } from './ring-plan.js';
import type { Supervisor } from './supervisor.js';
import type { CacheStatus, ClusterStatus, NodeState } from './types.js';

export interface StatusDeps {
  readonly disk: Pick<Disk, 'nodeDirs'>;
  readonly members: ReadonlyMap<NodeName, Member>;
  readonly catalog: Catalog;
  readonly placement: Placement;
  readonly metadataStore: Pick<MetadataStore, 'failure' | 'hostFailures'>;
  readonly time: ClusterTime;
  readonly detector: FailureDetector;
  readonly transfers: Pick<Transfers, 'list'>;
  readonly jobManager: Pick<JobManager, 'warnings'>;
  readonly finisher: Pick<Finisher, 'failure'>;
  readonly supervisor: Pick<Supervisor, 'overBudget'>;
  readonly failedStores: FailedStores;
  readonly budget: Pick<MemoryBudget, 'pool'>;
}

/** Gathers what `cluster.status()` shows. It changes nothing. */
export function statusOf(deps: StatusDeps): Omit<ClusterStatus, 'toString'> {
  const { detector, failedStores, members, placement, transfers } = deps;
  const stateOf = ({ name, leaving }: Member): NodeState => {
    if (!detector.isRunning(name)) return 'stopped';
    if (detector.isUnreachable(name)) return 'unreachable';
    if (leaving) return 'leaving';
    return failedStores.rebuilding.has(name) ? 'rebuilding' : 'up';
  };
  const nodes = Array.from(members.values(), (member) => ({ name: member.name, state: stateOf(member) }));
  return {
    nodes,
    transfers: transfers.list(),
    behind: behindOf(placement),
    cache: cacheOf(deps.budget.pool),
    warnings: warningsOf(deps),
  };
}

function cacheOf({ usedBytes, pinnedBytes, limitBytes, hits, misses }: CachePool): CacheStatus {
  return {
    usedBytes,
    pinnedBytes,
    limitBytes: Math.floor(limitBytes),
    hits,
    misses,
    hitRate: hits / (hits + misses || 1),
  };
}

function behindOf(placement: Placement): ClusterStatus['behind'] {
  const byVnode = new Map<number, Set<number>>();
  for (const shard of placement.degraded) {
    for (const copy of shard.primaries) {
      if (!shard.current.includes(copy))
        byVnode.set(copy.vnode, (byVnode.get(copy.vnode) ?? new Set<number>()).add(shard.partition));
    }
  }
  return Array.from(byVnode, ([vnode, partitions]) => ({
    vnode,
    node: placement.owners[vnode]!,
    partitions: [...partitions].sort((a, b) => a - b),
  })).sort((a, b) => a.vnode - b.vnode);
}

function warningsOf(deps: StatusDeps): string[] {
  const { catalog, disk, failedStores, jobManager, members, metadataStore, placement, supervisor, time } = deps;
  const { lostPartitions } = placement;
  const loss = 'have lost acknowledged writes, and cannot be read until some node is removed with acceptLoss';
  const strangers = [...(disk.nodeDirs?.keys() ?? [])].filter((node) => !members.has(node));
  return [
    ...(lostPartitions.length > 0 ? [`partitions ${listed(lostPartitions)} ${loss}`] : []),
    ...failedStores.warnings,
    ...[metadataStore.failure, deps.finisher.failure].filter((failure) => failure !== undefined),
    ...Array.from(
      metadataStore.hostFailures,
      ([node, cause]) => `${node} has no current copy of the metadata: ${cause}`,
    ),
    ...strangers.map((node) => `nodeDirs names ${node}, which is not a node of this cluster`),
    ...timeWarnings(time),
    ...residentWarnings(catalog, supervisor.overBudget),
    ...spacingWarnings(placement.nVals, placement.owners),
    ...buildWarnings(catalog),
    ...jobManager.warnings,
  ];
}

function buildWarnings(catalog: Catalog): string[] {
  return catalog.snapshot().buckets.flatMap(({ id, indexes }) =>
    indexes.flatMap(({ name, state, pausedBuild, failure = 'it was cut short' }) => {
      const index = `index ${name} of bucket ${toText(splitBucketId(id).name)}`;
      if (pausedBuild) return `${index} was being built at a restart: call createIndex again to bring its function`;
      return state === 'failed' ? `${index} failed to build, so create it again or drop it: ${failure}` : [];
    }),
  );
}

function timeWarnings(time: ClusterTime): string[] {
  const offsetMs = time.disagreementMs();
  if (offsetMs === 0) return [];
  const gap = `${Math.round(Math.abs(offsetMs) / 1000)} s ${offsetMs > 0 ? 'ahead of' : 'behind'}`;
  return [
    `the cluster's time is ${gap} the wall clock, which has jumped: each TTL still lasts its length, and opening with acceptClock ends this warning`,
  ];
}

function residentWarnings(catalog: Catalog, overBudget: ReadonlySet<string>): string[] {
  return catalog.residents().flatMap(([bucket, { field, name }]) => {
    if (!overBudget.has(indexPrefix(bucket, field))) return [];
    return [
      `resident index ${name} of bucket ${toText(splitBucketId(bucket).name)} does not fit in memoryBytes, so some nodes hold only the parts that are queried`,
    ];
  });
}
