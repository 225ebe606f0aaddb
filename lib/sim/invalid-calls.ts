// Malformed calls. Each must be refused with a typed error. None is recorded, so a trace that one left would be an anomaly.
import type { Bucket } from '../api/bucket-types.js';
import { ClusterHandle } from '../api/cluster.js';
import { type ErrorCode, RingdexError } from '../util/errors.js';
import type { Harness } from './harness.js';

export type InvalidCall = keyof typeof INVALID_CALLS;

/** Each with the code that it must get. */
export const INVALID_CALLS = {
  numberAsIndex: ['INVALID_ARGUMENT', (bucket) => bucket.query({ index: 5 as never })],
  numberAsDeclaration: ['INVALID_INDEX', (bucket) => bucket.createIndex(5 as never)],
  twoLowerBounds: ['INVALID_ARGUMENT', (bucket) => bucket.query({ index: 'size_int', gt: 1, gte: 2 })],
  badRegex: ['INVALID_ARGUMENT', (bucket) => bucket.query({ index: 'tag_bin', termRegex: '(' })],
  badContinuation: ['INVALID_CONTINUATION', (bucket) => bucket.query({ index: '$key', continuation: 'AAAA' })],
  badContext: ['INVALID_ARGUMENT', (bucket) => bucket.put('k0', {}, { context: 'AAAA' })],
  fractionAsTerm: ['INVALID_INDEX', (bucket) => bucket.put('k0', {}, { indexes: { size_int: 0.5 } })],
  offTheGlobe: [
    'INVALID_INDEX',
    (bucket) => bucket.put('k0', {}, { indexes: { at_geo: { type: 'Point', coordinates: [200, 0] } } }),
  ],
  longTerm: ['LIMIT_EXCEEDED', (bucket) => bucket.put('k0', {}, { indexes: { tag_bin: 'x'.repeat(2 ** 17) } })],
  setInValue: ['ENCODING', (bucket) => bucket.put('k0', { parts: [{ tags: new Set() }] })],
} satisfies Record<string, [ErrorCode, (bucket: Bucket) => Promise<unknown>]>;

export async function makeInvalidCall(harness: Harness, which: InvalidCall, recordedName: string): Promise<void> {
  const [name, type] = harness.sightings.buckets.get(recordedName)!;
  const [code, call] = INVALID_CALLS[which];
  const result = await call(new ClusterHandle(harness.modules).bucket(name, { type })).then(
    () => 'success',
    (error: unknown) => (error instanceof RingdexError ? error.code : String(error)),
  );
  harness.expect(result === code || result === 'CLOSED', `a malformed call, ${which}, ended with ${result}`);
}
