import type { BucketId, ObjectId } from '../object/address.js';
import type { NodeRequest } from '../protocol/messages.js';

/** The bucket that a rule names, and the object too if it names a key. */
export interface Target {
  readonly bucket: BucketId;
  readonly id: ObjectId | undefined;
}

export function includes(target: Target, id: ObjectId): boolean {
  return target.id === undefined ? id.startsWith(target.bucket) : id === target.id;
}

/** Whether a message reads or writes the target. A scan concerns its bucket, and no one key. */
export function concerns(request: NodeRequest, target: Target): boolean {
  switch (request.op) {
    case 'get':
    case 'peek':
      return request.ids.some((id) => includes(target, id));
    case 'put':
      return request.versions.some(({ id }) => includes(target, id));
    case 'scan':
      return target.id === undefined && request.spec.selection.bucket === target.bucket;
    default:
      return false;
  }
}
