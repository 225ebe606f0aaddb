import type { Catalog } from '../metadata/catalog.js';
import type { Member } from '../metadata/format.js';
import { latestVersionIn } from '../metadata/lineage.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { MetadataStore } from '../metadata/store.js';
import type { ClusterTime } from '../metadata/time.js';
import type { ControlPlane, StoreProgress } from '../protocol/control-plane.js';
import type { NodeName } from '../ring/ring.js';
import { indexPrefix } from '../vnode/keys.js';

export interface ControlPlaneDeps {
  readonly members: ReadonlyMap<NodeName, Member>;
  readonly catalog: Catalog;
  readonly placement: Placement;
  readonly sequencer: Sequencer;
  readonly metadataStore: MetadataStore;
  readonly time: ClusterTime;
}

/** Answers the questions that nodes ask, from the metadata. */
export function controlPlaneOf({
  catalog,
  members,
  metadataStore,
  placement,
  sequencer,
  time,
}: ControlPlaneDeps): ControlPlane {
  return {
    isOpen: (fencingToken) => sequencer.isOpen(fencingToken),
    watermark: (bucket, partition) => catalog.shard(bucket, partition).watermark,
    isHealthy: (partition) => placement.isHealthy(partition),
    groupOf: (bucket) => catalog.settings(bucket).group.id,
    now: () => time.now(),
    secureTime: (until) => metadataStore.secureTime(until),
    residentIndexes: () => catalog.residents().map(([bucket, { field }]) => indexPrefix(bucket, field)),
    checkpoint() {
      const stores: StoreProgress[] = [];
      for (const { storeId, batches, syncedBatches } of members.values()) {
        if (storeId !== null) stores.push([storeId, batches, syncedBatches]);
      }
      const { opening, version } = latestVersionIn(metadataStore.savedVersion);
      return { opening, version, stores };
    },
    noteBatch(node, storeId, batch, isSynced) {
      const member = members.get(node);
      if (member?.storeId !== storeId) return;
      member.batches = batch;
      if (isSynced) member.syncedBatches = batch;
    },
  };
}
