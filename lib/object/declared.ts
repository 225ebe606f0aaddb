// The entries that declared indexes take from a value.
import { termsOf, viewOf, viewPaths } from '../document/field-index.js';
import { isComplete, SEVERAL } from '../document/tuple.js';
import { checkPath, checkRoot, valuesAt } from '../filter/path.js';
import { type FieldIndex, type IndexDeclaration, isYielding } from '../index/declaration.js';
import { type Encoded, type Entry, fieldOfEntry, parseEntries } from '../index/entries.js';
import { hiddenField, isHidden } from '../index/term.js';
import { RingdexError, unlessRefused } from '../util/errors.js';
import { checkLimit, limits } from '../util/limits.js';
import { compileWhere } from './match.js';
import { type Origin, ORIGINS } from './record.js';
import { documentOf } from './value.js';
import { encodeView, isViewEntry, VIEW_MARK } from './view.js';

/** Whether an entry exists only because its field is declared, and so is removed with the declaration. */
export function belongsTo(index: IndexDeclaration | undefined, origin: Origin): boolean {
  return origin === ORIGINS.yielded || (origin === ORIGINS.unknown && index?.ownsUnknown === true);
}

const stepsByIndex = new WeakMap<IndexDeclaration, readonly string[]>();

function pathSteps(index: IndexDeclaration): readonly string[] {
  if (!stepsByIndex.has(index)) stepsByIndex.set(index, checkPath(index.path, 'path'));
  return stepsByIndex.get(index)!;
}

/** The entries that these indexes take from the value. Throws if the value does not suit one of them. */
export function yielded(stored: Encoded, indexes: readonly IndexDeclaration[]): Entry[] {
  const value = indexes.length > 0 ? documentOf(stored) : undefined;
  const entries: Entry[] = [];
  for (const index of indexes) {
    const { name, path, fields } = index;
    try {
      entries.push(...(fields ? entriesOfFields(index, fields, value, stored) : entriesOfPath(index, value)));
    } catch (cause) {
      if (!(cause instanceof RingdexError)) throw cause;
      const subject = fields ? `index ${name} cannot hold the value:` : `${name} is declared on ${path}, and`;
      const code = cause.code === 'LIMIT_EXCEEDED' ? cause.code : 'INVALID_INDEX';
      throw new RingdexError(code, `${subject} ${cause.message}`, { cause });
    }
  }
  return entries;
}

function entriesOfPath(index: IndexDeclaration, value: unknown): Entry[] {
  if (value === undefined) throw new RingdexError('ENCODING', 'the value is not JSON');
  checkRoot(value, pathSteps(index));
  const entries = parseEntries({ [index.name]: valuesAt(value, pathSteps(index)) });
  return index.hasMarks && entries.length > 1 ? [...entries, markOf(index)] : entries;
}

function markOf({ name }: IndexDeclaration): Entry {
  return `${hiddenField(name).bytes}\0${SEVERAL}`;
}

/** A value that cannot be decoded is indexed as one with no fields. */
function entriesOfFields({ field }: IndexDeclaration, fields: FieldIndex, value: unknown, stored: Encoded): Entry[] {
  const paths = viewPaths(fields);
  for (const steps of paths) checkRoot(value, steps);
  if (fields.where && !compileWhere(fields.where, false)(value)) return [];
  const terms = termsOf(value, fields);
  const view = value === undefined ? undefined : encodeView(viewOf(value, paths), stored, terms.length);
  return (view === undefined ? terms : [...terms, VIEW_MARK + view]).map((term) => `${field}\0${term}`);
}

/** Whether an entry is in the index's field, or is its mark. */
export function isEntryOf(index: IndexDeclaration, entry: Entry): boolean {
  return fieldOfEntry(entry) === index.field || (index.hasMarks === true && entry === markOf(index));
}

/** Whether a lookup index lists the entry's keys. As in SQL, a unique index lets any number of values lack a field. */
export function isListed(entry: Entry): boolean {
  const field = fieldOfEntry(entry);
  return !isHidden(field) || (!isViewEntry(entry) && isComplete(entry.slice(field.length + 1)));
}

/** Marks and views do not count, since the limit is one that users can check for themselves. */
export function checkEntryCount(entries: ReadonlyMap<Entry, Origin>): void {
  if (entries.size <= limits.entriesMax) return;
  const isCounted = (entry: Entry): boolean =>
    !isViewEntry(entry) && !(isHidden(fieldOfEntry(entry)) && entry.endsWith(SEVERAL));
  checkLimit('entriesMax', [...entries.keys()].filter(isCounted).length, 'the number of index entries');
}

export function yields(stored: Encoded, index: IndexDeclaration, entry: Entry): boolean {
  return index.path !== null && unlessRefused(() => yielded(stored, [index]).includes(entry)) === true;
}

/** The error for a build that could go on only by erasing a term that the index did not produce. */
export function wouldErase({ name, path }: IndexDeclaration): RingdexError {
  const source = path ?? "the handle's indexes function";
  const advice = `check ${path === null ? 'the function' : 'the path'}, or take the terms out with removeIndexes first`;
  return new RingdexError('INVALID_INDEX', `the object has ${name} terms that ${source} does not yield: ${advice}`);
}

/** Throws if any of these fields takes its terms from the value. */
export function refuseDeclared(fields: readonly string[], indexes: readonly IndexDeclaration[]): void {
  const index = indexes.find((one) => isYielding(one) && fields.includes(one.field));
  if (!index) return;
  throw new RingdexError(
    'INVALID_INDEX',
    `${index.name} is declared on ${index.path}: set that field of the value instead`,
  );
}
