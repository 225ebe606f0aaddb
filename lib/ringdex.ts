export type * from './api/bucket-types.js';
export type * from './api/change-types.js';
export type * from './api/cluster-types.js';
export type * from './api/document-types.js';
export type * from './api/object-types.js';

export type * from './api/query-types.js';
export type * from './api/transaction-types.js';
export type * from './cluster/types.js';
export type * from './query/types.js';
export type * from './rpc/types.js';
export { openCluster } from './share/open.js';
export type {
  ClusterEvents,
  Counters,
  MetadataRecovered,
  RepairResult,
  StoreLost,
  Transfer,
} from './runtime/telemetry.js';
export type * from './metadata/types.js';
export { splitPartitions } from './coverage/split.js';
export { type ErrorCode, type ErrorDetails, RingdexError, type WriteOutcome } from './util/errors.js';
export type * from './faults/types.js';
export type * from './index/geo/types.js';
export type * from './indexing/types.js';
export type * from './jobs/types.js';
export { limits } from './util/limits.js';
