import { latestVersionIn } from '../metadata/lineage.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { MetadataStore } from '../metadata/store.js';
import type { ClusterTime } from '../metadata/time.js';
import type { ControlPlane, StoreProgress } from '../protocol/control-plane.js';
import { indexPrefix } from '../vnode/keys.js';

/** Answers the questions that nodes ask, from the metadata. */
export function controlPlaneOf(metadataStore: MetadataStore, sequencer: Sequencer, time: ClusterTime): ControlPlane {
  const { catalog, members, placement } = metadataStore.live;
  return {
    isOpen: (fencingToken) => sequencer.isOpen(fencingToken),
    watermark: (bucket, partition) => catalog.shard(bucket, partition).watermark,
    isHealthy: (partition) => placement.isHealthy(partition),
    groupOf: (bucket) => catalog.settings(bucket).group.id,
    keepChangesMs: (bucket) => catalog.settings(bucket).feed?.keepMs ?? 0,
    now: () => time.now(),
    // A longer retention that is being saved promises to keep what has not been reaped yet.
    secureTime: (until) => metadataStore.idle().then(() => metadataStore.secureTime(until)),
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
