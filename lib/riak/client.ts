export type {
  PortableBucket,
  PortableBucketOptions,
  PortableContentOptions,
  PortableDeleteOptions,
  PortableGetOptions,
  PortableIndexes,
  PortableObject,
  PortablePage,
  PortablePutManyItem,
  PortablePutManyOptions,
  PortablePutOptions,
  PortablePutResult,
  PortableQuery,
  PortableRequestOptions,
  PortableRow,
  PortableSibling,
  PortableTerm,
  PortableWriteOptions,
} from '../api/portable-types.js';
export { RingdexError } from '../util/errors.js';
export { connect } from './client/connect.js';
export type * from './client/types.js';
export { type CopyOptions, type CopyResult, copyBucket } from './copy.js';
