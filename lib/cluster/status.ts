import { toText } from '../util/bytes.js';
import type { Control } from '../metadata/store.js';
import { partitionsOf } from '../metadata/placement.js';
import { listed } from '../rpc/router.js';
import type { Maintenance } from './maintenance.js';
import type { JobManager } from '../jobs/manager.js';
import { splitBucketId } from '../object/address.js';
import { crowdedPartitions, type NodeName } from '../ring/ring.js';
import { indexPrefix } from '../vnode/keys.js';
import type { ClusterStatus, NodeState } from '../api/cluster-types.js';
import { printable, renderStatus } from '../api/tables.js';

export function statusOf(control: Control, maintenance: Maintenance, jobManager: JobManager): ClusterStatus {
  const behind = behindOf(control);
  const stateOf = (name: NodeName): NodeState => {
    if (!control.detector.isRunning(name)) return 'stopped';
    if (control.detector.isUnreachable(name)) return 'unreachable';
    if (control.members.get(name)!.leaving) return 'leaving';
    return maintenance.supervisor.failedStores.rebuilding.has(name) ? 'rebuilding' : 'up';
  };
  const nodes = Array.from(control.members.keys(), (name) => ({ name, state: stateOf(name) }));
  const transfers = maintenance.replicator.transfers.list();
  return printable(
    {
      nodes,
      transfers,
      behind,
      warnings: [...warningsOf(control, maintenance), ...buildWarnings(control), ...jobManager.unheardFailures],
    },
    renderStatus,
  );
}

function behindOf({ placement }: Control): ClusterStatus['behind'] {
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

function warningsOf(control: Control, { supervisor }: Maintenance): string[] {
  const lost = partitionsOf([...control.placement.degraded].filter((shard) => shard.isLost));
  return [
    ...(lost.length > 0
      ? [
          `partitions ${listed(lost)} have lost acknowledged writes, and cannot be read until some node is removed with acceptLoss`,
        ]
      : []),
    ...Array.from(
      supervisor.failedStores.rebuilding,
      ([node, cause]) => `${node} lost its store and is being rebuilt: ${cause}`,
    ),
    ...Array.from(
      supervisor.failedStores.damaged,
      ([node, cause]) => `${node} is damaged, but holds data that no other running node has: ${cause}`,
    ),
    ...Array.from(
      supervisor.failedStores.withheld,
      ([node, cause]) =>
        `${node} stays stopped, because its store is unusable (${cause}) and replicas cannot rebuild all of it: put the store back and start it, or remove it with acceptLoss`,
    ),
    ...Array.from(
      supervisor.failedStores.unavailable,
      ([node, cause]) =>
        `${node} is down, because ${cause}: check nodeDirs, and start it once its disk is back, or with newDisk on a new one`,
    ),
    ...Array.from(
      supervisor.failedStores.shortened,
      (node) =>
        `${node} opened without its latest writes, which were not synced: run repair() to have the replicas agree`,
    ),
    ...(control.saver.failure === undefined ? [] : [control.saver.failure]),
    ...Array.from(
      control.metadataHosts.failures,
      ([node, cause]) => `${node} has no current copy of the metadata: ${cause}`,
    ),
    ...[...(control.runtime.disk.nodeDirs?.keys() ?? [])]
      .filter((node) => !control.members.has(node))
      .map((node) => `nodeDirs names ${node}, which is not a node of this cluster`),
    ...timeWarnings(control),
    ...residentWarnings(control, supervisor.overBudget),
    ...spacingWarnings(control, control.placement.owners),
  ];
}

function buildWarnings({ catalog }: Control): string[] {
  return catalog.snapshot().buckets.flatMap(({ id, indexes }) =>
    indexes.flatMap(({ name, state, pausedBuild, failure = 'it was cut short' }) => {
      const index = `index ${name} of bucket ${toText(splitBucketId(id).name)}`;
      if (pausedBuild) return `${index} was being built at a restart: call createIndex again to bring its function`;
      return state === 'failed' ? `${index} failed to build, so create it again or drop it: ${failure}` : [];
    }),
  );
}

function timeWarnings({ time }: Control): string[] {
  const offsetMs = time.disagreementMs();
  if (offsetMs === 0) return [];
  const gap = `${Math.round(Math.abs(offsetMs) / 1000)} s ${offsetMs > 0 ? 'ahead of' : 'behind'}`;
  return [
    `the cluster's time is ${gap} the wall clock, which has jumped: each TTL still lasts its length, and opening with acceptClock ends this warning`,
  ];
}

function residentWarnings({ catalog }: Control, overBudget: ReadonlySet<string>): string[] {
  return catalog.residents().flatMap(([bucket, { field, name }]) => {
    if (!overBudget.has(indexPrefix(bucket, field))) return [];
    return [
      `resident index ${name} of bucket ${toText(splitBucketId(bucket).name)} does not fit in memoryBytes, so some nodes read it from disk`,
    ];
  });
}

export function spacingWarnings({ placement }: Control, owners: readonly NodeName[]): string[] {
  const nVals = new Set(Array.from(placement.groups.values(), (group) => group.nVal));
  return [...nVals].flatMap((nVal) => {
    const { length } = crowdedPartitions(owners, nVal);
    return length > 0
      ? `at nVal ${nVal}, ${length} of ${owners.length} partitions do not have their replicas on distinct nodes`
      : [];
  });
}
