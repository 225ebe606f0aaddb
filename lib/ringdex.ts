export type * from './api/bucket-types.js';
export type * from './api/cluster-types.js';
export type * from './api/object-types.js';
export { openCluster } from './api/open.js';
export type * from './api/query-types.js';
export type { ClusterEvents, RepairResult, StoreLost, Transfer } from './control/events.js';
export type * from './control/options.js';
export { type ErrorCode, type ErrorDetails, RingdexError, type WriteOutcome } from './errors.js';
export { limits } from './limits.js';
