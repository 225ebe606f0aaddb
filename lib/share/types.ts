/// <reference lib="esnext.disposable" preserve="true" />
import type { Cluster } from '../api/cluster-types.js';
import type { ClusterStatus, Metrics } from '../cluster/types.js';

/** A cluster that another process has open. Its calls behave as that process's own would. */
export interface AttachedCluster
  extends Pick<Cluster, 'bucket' | 'listBuckets' | 'listBucketTypes' | 'bucketTypeProps' | 'backup' | 'repair'>,
    AsyncDisposable {
  status(): Promise<ClusterStatus>;
  metrics(): Promise<Metrics>;
  /** Lets the gets and writes under way finish, fails open streams with `CLOSED`, and detaches. The cluster stays open. */
  close(): Promise<void>;
}
