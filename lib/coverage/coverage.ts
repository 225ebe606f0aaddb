// The entry point `ringdex/coverage`. It must load no native code, and its types must not need Node's.
export { type ErrorCode, RingdexError } from '../util/errors.js';
export { type CoverageOptions, type CoveragePlan, planCoverage, type Scan } from './plan.js';
export { splitPartitions } from './split.js';
