// Functions cannot be compared, so `createIndex` tries a handle's function on some of the objects that the index has.
import { isDeepStrictEqual } from 'node:util';
import { RingdexError } from '../util/errors.js';
import { deriveFrom } from '../index/deriver.js';
import { type Entry, fieldOfEntry, parseEntries } from '../index/entries.js';
import type { Field } from '../index/field.js';
import type { BucketObject } from '../api/object-types.js';
import { queryPage } from '../api/queries.js';
import type { Scope } from '../api/bucket-context.js';

const SAMPLE_ROWS = 64;

/** `'unrelated'` is a function that is about other indexes. `'same'` is one that derives the terms that are stored. */
export type Fit = 'unrelated' | 'same' | 'different';

type Sampled = Pick<BucketObject<unknown>, 'value' | 'indexes'>;

export async function fitOf(scope: Scope, field: Field, signal: AbortSignal | undefined): Promise<Fit> {
  if (field.kind === 'geo') return 'same';
  const query = { index: field.name, limit: SAMPLE_ROWS, values: true, metadata: true, consistency: 'current', signal };
  const { rows } = await queryPage(scope, query as never);
  const fits = (rows as unknown as (Sampled & { metadata: Sampled; siblings?: Sampled[] })[])
    .flatMap((row) => row.siblings ?? [Object.create(row, { indexes: { get: () => row.metadata.indexes } }) as Sampled])
    .map((sampled) => fitOnOne(scope, field, sampled));
  if (fits.every((fit) => fit === 'same')) return 'same';
  return fits.every((fit) => fit === 'unrelated') ? 'unrelated' : 'different';
}

function fitOnOne({ derive }: Scope, field: Field, sampled: Sampled): Fit {
  const inField = (entries: readonly Entry[]): Entry[] => entries.filter((one) => fieldOfEntry(one) === field.bytes);
  try {
    const { fields, entries } = deriveFrom(derive!, sampled.value);
    if (!fields.includes(field.bytes)) return 'unrelated';
    return isDeepStrictEqual(inField(entries), inField(parseEntries(sampled.indexes))) ? 'same' : 'different';
  } catch (error) {
    if (!(error instanceof RingdexError)) throw error;
    return 'unrelated';
  }
}
