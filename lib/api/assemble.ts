// The last step of the composition root: it hands each of the API's handles the modules that it calls.
// biome-ignore-all format: A handle's dependencies are easier to compare on a line or two than on fifteen.
import type { Modules } from '../cluster/assemble.js';
import { BucketHandle, contextIn } from './bucket.js';
import { BucketContext } from './bucket-context.js';
import { ClusterHandle } from './cluster.js';
import { FaultsHandle } from './faults.js';


export function handleOf(modules: Modules): ClusterHandle {
  const { backup, catalog, clock, clusterId, events, gate, indexManager, injector, inspector, jobManager, lifecycle,
    maintenance, members, membership, metadataStore, meter, objects, placement, queries, settler, shutdown, status,
    supervisor, time, whereJobs, feedJobs, feeds, transactions } = modules;
  const forContexts = { clusterId, placement, time };
  const forBuckets = { catalog, feedJobs, feeds, whereJobs, indexManager, gate, objects, queries, inspector };
  const faults = new FaultsHandle(injector, { shutdown, members, placement, supervisor, gate, inspector,
    bucketOf: (name, type) => new BucketContext(forContexts, name, { type }) });
  return new ClusterHandle({ clock, events, members, catalog, placement, metadataStore, jobManager, supervisor,
    membership, maintenance, settler, gate, meter, queries, lifecycle, status, backup, feedJobs, transactions,
    contextOf: (bucket) => contextIn(forBuckets, bucket),
    bucket: (...named) => new BucketHandle(forBuckets, new BucketContext(forContexts, ...named)) }, faults);
}
