// Groups a history's gets and writes by key, across buckets, for the checks that span keys.
import type { RecordedGet, RecordedKey } from '../history.js';
import { getOrAdd } from './search.js';
import { bytesOf, signatureOf } from './terms.js';
import type { Write } from './timeline.js';
import type { Call } from './validate.js';

/** One key's answered gets, and its writes that may have been applied. */
export interface PlainKey {
  readonly gets: RecordedGet[];
  readonly writes: Write[];
}

export function placeOf(bucket: string | undefined, key: RecordedKey): string {
  return JSON.stringify([bucket, bytesOf(key)]);
}

/** The keys that transactions used, less those that may have had siblings, and those in a bucket that had a job. */
export function keysOfTransactions(calls: readonly Call[]): Map<string, PlainKey> {
  const keys = new Map<string, PlainKey>();
  if (!calls.some(({ kind }) => kind === 'transaction')) return keys;
  const jobs = calls.filter((call) => call.kind === 'job' && call.outcome !== 'not-applied');
  const withJobs = new Set(jobs.map(({ bucket }) => bucket));
  for (const call of calls) {
    if (!('key' in call) || withJobs.has(call.bucket)) continue;
    const { gets, writes } = getOrAdd(keys, placeOf(call.bucket, call.key), () => ({ gets: [], writes: [] }));
    if (call.kind === 'get' && call.siblings) gets.push(call);
    if ('outcome' in call && call.outcome !== 'not-applied') writes.push(call);
  }
  const isWanted = ({ gets, writes }: PlainKey): boolean =>
    [...gets, ...writes].some(({ transaction }) => transaction !== undefined) &&
    !writes.some(({ allowMult }) => allowMult);
  return new Map([...keys].filter(([, key]) => isWanted(key)));
}

/** Returns a lookup of the puts that may have stored a value. */
export function putsByValue(writes: readonly Write[]): (value: unknown) => Write[] {
  const known = new Map<string, Write[]>();
  const opaque: Write[] = [];
  for (const write of writes) {
    if (write.kind !== 'put') continue;
    const isOpaque = write.isOpaque || (write.increments && write.outcome === 'unknown');
    (isOpaque ? opaque : getOrAdd(known, signatureOf(write.value), () => [])).push(write);
  }
  return (value) => [...(known.get(signatureOf(value)) ?? []), ...opaque];
}
