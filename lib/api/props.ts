import type { BucketProps } from '../metadata/types.js';
import { DEFAULT_PROPS, RIAK_PREFIX } from '../metadata/props.js';
import { type Checks, checkOptions, isRecord, later, refuseExtra, withoutUndefined } from './check.js';

const CHECKS: Checks = Object.fromEntries([...Object.keys(DEFAULT_PROPS), 'ttlMs'].map((name) => [name, later]));

/** The catalog checks the values, since they must suit one another. */
export function parseProps(
  subject: string,
  given: Partial<BucketProps>,
  extra: readonly unknown[] = [],
): Partial<BucketProps> {
  refuseExtra(subject, extra);
  const named = isRecord(given) && Object.entries(given).filter(([name]) => !name.startsWith(RIAK_PREFIX));
  checkOptions(subject, named ? Object.fromEntries(named) : given, CHECKS);
  return withoutUndefined(given);
}
