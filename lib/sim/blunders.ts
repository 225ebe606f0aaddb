// Malformed calls. Each must be refused with a typed error. None is recorded, so a trace that one left would be an anomaly.
import type { Bucket } from '../api/bucket-types.js';
import { ClusterHandle } from '../api/cluster.js';
import { type ErrorCode, RingdexError } from '../errors.js';
import type { Lab } from './lab.js';

export type Blunder = keyof typeof BLUNDERS;

const REFUSALS: readonly ErrorCode[] = [
  'INVALID_ARGUMENT',
  'INVALID_INDEX',
  'INVALID_CONTINUATION',
  'ENCODING',
  'LIMIT_EXCEEDED',
];

export const BLUNDERS = {
  numberAsIndex: (bucket) => bucket.query({ index: 5 as never }),
  twoLowerBounds: (bucket) => bucket.query({ index: 'size_int', gt: 1, gte: 2 }),
  badRegex: (bucket) => bucket.query({ index: 'tag_bin', termRegex: '(' }),
  badContinuation: (bucket) => bucket.query({ index: '$key', continuation: 'AAAA' }),
  badContext: (bucket) => bucket.put('k0', {}, { context: 'AAAA' }),
  fractionAsTerm: (bucket) => bucket.put('k0', {}, { indexes: { size_int: 0.5 } }),
  offTheGlobe: (bucket) => bucket.put('k0', {}, { indexes: { at_geo: { type: 'Point', coordinates: [200, 0] } } }),
  longTerm: (bucket) => bucket.put('k0', {}, { indexes: { tag_bin: 'x'.repeat(2 ** 17) } }),
  dateInValue: (bucket) => bucket.put('k0', { parts: [{ at: new Date(0) }] }),
} satisfies Record<string, (bucket: Bucket) => Promise<unknown>>;

export async function commitBlunder(lab: Lab, which: Blunder, recordedName: string): Promise<void> {
  const [name, type] = lab.sightings.buckets.get(recordedName)!;
  const result = await BLUNDERS[which](new ClusterHandle(lab.engine).bucket(name, { type })).then(
    () => 'success',
    (error: unknown) => (error instanceof RingdexError ? error.code : String(error)),
  );
  lab.expect([...REFUSALS, 'CLOSED'].includes(result), `a malformed call, ${which}, ended with ${result}`);
}
