// The one table of what crosses to the owner of a cluster. Both sides are driven by it.
import type { Bucket } from '../api/bucket-types.js';
import type { AttachedCluster } from './types.js';

export interface Method {
  /** A read is ended if its caller goes away. A write or a job runs on, and a job then hands back its `Job`. */
  readonly kind: 'read' | 'write' | 'stream' | 'job';
  /** Which argument has the signal, the timeout and any callback. */
  readonly optionsAt?: number;
}

/** These need no owner, or cannot wait for one. */
type Local = 'name' | 'type' | 'partitionOf' | 'preflist';

export const BUCKET_METHODS = {
  get: { kind: 'read', optionsAt: 1 },
  getMany: { kind: 'read', optionsAt: 1 },
  put: { kind: 'write', optionsAt: 2 },
  putMany: { kind: 'write', optionsAt: 1 },
  update: { kind: 'write', optionsAt: 2 },
  delete: { kind: 'write', optionsAt: 1 },
  query: { kind: 'read', optionsAt: 0 },
  count: { kind: 'read', optionsAt: 0 },
  countByTerm: { kind: 'read', optionsAt: 0 },
  aggregate: { kind: 'read', optionsAt: 0 },
  explain: { kind: 'read', optionsAt: 0 },
  indexStats: { kind: 'read', optionsAt: 1 },
  inspect: { kind: 'read' },
  stream: { kind: 'stream', optionsAt: 0 },
  changes: { kind: 'stream', optionsAt: 0 },
  updateWhere: { kind: 'job', optionsAt: 2 },
  deleteWhere: { kind: 'job', optionsAt: 1 },
  createIndex: { kind: 'job', optionsAt: 1 },
  dropIndex: { kind: 'write' },
  listIndexes: { kind: 'read' },
  props: { kind: 'read' },
  setProps: { kind: 'write' },
  resetProps: { kind: 'write' },
} as const satisfies Record<Exclude<keyof Bucket, Local>, Method>;

export const CLUSTER_METHODS = {
  listBuckets: { kind: 'read', optionsAt: 0 },
  listBucketTypes: { kind: 'read' },
  bucketTypeProps: { kind: 'read' },
  status: { kind: 'read' },
  metrics: { kind: 'read' },
  backup: { kind: 'read', optionsAt: 1 },
  repair: { kind: 'read', optionsAt: 0 },
} as const satisfies Record<Exclude<Extract<keyof AttachedCluster, string>, 'bucket' | 'close'>, Method>;
