import type { Bucket } from '../../api/bucket-types.js';
import { ClusterHandle } from '../../api/cluster.js';
import type { ErrorCode, RingdexError } from '../../errors.js';
import type { Lab } from '../lab.js';
import { tolerate } from '../verdicts.js';

/** A bucket that the run has not used, and whose calls are not recorded. It must be opened again after a restart. */
export function scratchBucket(lab: Lab): Bucket {
  return new ClusterHandle(lab.engine).bucket('drill');
}

export function keysUpTo(count: number): string[] {
  return Array.from({ length: count }, (_, at) => `k${at}`).sort();
}

/** The code that a call fails with, or undefined if it succeeds. */
export function failureOf(call: Promise<unknown>): Promise<ErrorCode | undefined> {
  return call.then(
    () => undefined,
    (error: unknown) => {
      tolerate(error);
      return (error as RingdexError).code;
    },
  );
}
