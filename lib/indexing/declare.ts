// Decides what a call of `createIndex` means for the index that is declared already, if there is one.
import { isDeepStrictEqual } from 'node:util';
import { presentKeys } from '../document/keys.js';
import { pathOf } from '../filter/path.js';
import { presentWhere } from '../filter/present.js';
import { tagged } from '../filter/tagged.js';
import type { FieldIndex } from '../index/declaration.js';
import { kindOf } from '../index/term.js';
import { type Deriver, type Entry, fieldOfEntry, tryDerive } from '../index/entries.js';
import type { Catalog } from '../metadata/catalog.js';
import type { IndexState } from '../metadata/format.js';
import type { BucketId } from '../object/address.js';
import type { Sibling } from '../object/record.js';
import type { ByteString } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import type { IndexDefinition } from './types.js';

/** How a handle's `indexes` function relates to an index: it is about others, or derives the stored terms, or does not. */
export type Fit = 'unrelated' | 'same' | 'different';

/** Functions cannot be compared, so the function is tried on some of the objects that the index has. */
export function fitOf(deriver: Deriver, field: ByteString, sample: readonly Sibling[]): Fit {
  const inField = (entries: readonly Entry[]): Entry[] => entries.filter((one) => fieldOfEntry(one) === field);
  const fits = sample.map((sibling): Fit => {
    const derived = tryDerive(deriver, sibling);
    if (!derived?.fields.includes(field)) return 'unrelated';
    return isDeepStrictEqual(inField(derived.entries), inField(sibling.entries)) ? 'same' : 'different';
  });
  if (fits.every((fit) => fit === 'same')) return 'same';
  return fits.every((fit) => fit === 'unrelated') ? 'unrelated' : 'different';
}

/** Declares an index, unless it is declared already and needs no new build. Returns whether that was so. */
export function declare(
  catalog: Catalog,
  bucket: BucketId,
  wanted: Omit<IndexState, 'resident' | 'state'>,
  wantsResident: boolean | undefined,
  fit: Fit | undefined,
): boolean {
  const { name, field, path, fields, lookup, unique } = wanted;
  const { indexes } = catalog.settings(bucket);
  const existing = indexes.find((index) => index.field === field);
  const resident = wantsResident ?? existing?.resident ?? false;
  if (existing?.state === 'dropping') throw new RingdexError('CONFLICT', `index ${name} is being dropped`);
  const isLive = existing !== undefined && existing.state !== 'failed';
  // Even a failed build has left entries, which only its own path can tell from those that writers gave.
  const isOther =
    isLive && (existing.lookup !== lookup || existing.unique !== unique || !isSameFields(existing.fields, fields));
  if ((existing && existing.path !== path) || isOther) {
    const { name: _, resident: __, state: ___, ...options } = presentIndex(existing);
    const declared = JSON.stringify(tagged(options));
    throw new RingdexError(
      'CONFLICT',
      `index ${name} exists with other options, ${declared}: repeat those, or to change them drop it first${fields ? ', or give this one a name of its own' : ''}`,
    );
  }
  if (!existing) checkLimit('indexesMax', indexes.length + 1, 'the number of declared indexes');
  const hadFunction = existing?.derivedBy !== undefined && !existing.isUndone;
  const isOutdated =
    wanted.derivedBy !== undefined && (wanted.derivedBy !== existing?.derivedBy || fit === 'different');
  if (!isLive || isOutdated || existing.pausedBuild) {
    if (hadFunction && wanted.derivedBy === undefined) {
      const advice = 'call createIndex through that handle, or drop the index first';
      throw new RingdexError('CONFLICT', `index ${name} is half built with a handle's indexes function: ${advice}`);
    }
    const isRebuild = (existing?.pausedBuild && !isOutdated ? existing.isRebuild : hadFunction) || undefined;
    const { ownsUnknown } = existing ?? {};
    const hasMarks = (path !== null && kindOf(name) !== 'geo') || undefined;
    catalog.setIndex(bucket, field, { ...wanted, hasMarks, resident, ownsUnknown, isRebuild, state: 'building' });
    return false;
  }
  if (existing.resident !== resident) catalog.setIndex(bucket, field, Object.assign(existing, { resident }));
  return true;
}

/** A declaration that has been stored has lost its undefined fields, and the order of a filter's means nothing. */
function isSameFields(one: FieldIndex | undefined, other: FieldIndex | undefined): boolean {
  const essence = (fields: FieldIndex | undefined): unknown =>
    fields && [fields.keys, fields.caseless, fields.where, fields.include.map(pathOf).sort()];
  return isDeepStrictEqual(essence(one), essence(other));
}

/** A declaration, in the terms in which `createIndex` takes it. */
export function presentIndex({ name, path, fields, lookup, unique, resident, state }: IndexState): IndexDefinition {
  const own = fields && {
    keys: presentKeys(fields.keys),
    include: fields.include.map(pathOf),
    where: fields.where && presentWhere(fields.where),
    caseless: fields.caseless,
  };
  return { name, path: path ?? undefined, ...own, lookup, unique, resident, state };
}
