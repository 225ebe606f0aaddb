export { RingdexError } from '../util/errors.js';
export { connect } from './client/connect.js';
export type * from './client/types.js';
export { type CopyOptions, type CopyResult, copyBucket } from './copy.js';
