import type { IndexState } from '../control/state.js';
import { RingdexError } from '../errors.js';
import { checkRoot, valuesAt } from '../filter/path.js';
import { type Entry, fieldOfEntry, parseEntries } from '../index/entries.js';
import { checkLimit } from '../limits.js';
import { type Content, entriesIn, type StoredObject } from '../object/record.js';
import { decodeValue } from '../object/value.js';

/** Whether writes keep the index up. One that has failed waits for another build, which starts afresh. */
export function isKeptUp({ state }: IndexState): boolean {
  return state === 'building' || state === 'ready';
}

/** Whether writes must keep mappings for it. */
export function isMapped(index: IndexState): boolean {
  return index.lookup && isKeptUp(index);
}

export function isDeclared(indexes: readonly IndexState[], entry: Entry): boolean {
  const field = fieldOfEntry(entry);
  return indexes.some((index) => index.path !== null && index.field === field);
}

/**
 * The content with its entries brought in line with these indexes. One that is kept up takes its terms from the value
 * alone. Any other only gives up terms that it took from the `former` values, so those that writers gave stay.
 */
export function withDeclared<Given extends Content>(
  content: Given,
  indexes: readonly IndexState[],
  former: readonly Content[],
): Given {
  const declared = indexes.filter(({ path }) => path !== null);
  if (declared.length === 0) return content;
  const keptUp = declared.filter(isKeptUp);
  const fields = new Set(keptUp.map(({ field }) => field));
  const stale = new Set(
    declared
      .filter((index) => !isKeptUp(index))
      .flatMap((index) => {
        const still = new Set(index.state === 'failed' ? yieldedIfAny(content, index) : []);
        return former.flatMap((old) => yieldedIfAny(old, index)).filter((entry) => !still.has(entry));
      }),
  );
  const given = content.entries.filter((entry) => !fields.has(fieldOfEntry(entry)) && !stale.has(entry));
  const entries = given.concat(yielded(content, keptUp));
  checkLimit('entriesMax', entries.length, 'the number of index entries');
  return { ...content, entries: entries.sort() };
}

/** The entries that these indexes take from the value. Throws if it does not suit one of them. */
function yielded(content: Content, indexes: readonly IndexState[]): Entry[] {
  let value: { parsed: unknown } | undefined;
  return indexes.flatMap(({ name, path }) => {
    try {
      value ??= { parsed: decodeValue('json', content.value) };
      const steps = path!.split('.');
      checkRoot(value.parsed, steps);
      return parseEntries({ [name]: valuesAt(value.parsed, steps) });
    } catch (cause) {
      if (!(cause instanceof RingdexError)) throw cause;
      const problem = cause.code === 'ENCODING' ? 'the value is not JSON' : cause.message;
      const code = cause.code === 'LIMIT_EXCEEDED' ? cause.code : 'INVALID_INDEX';
      throw new RingdexError(code, `${name} is declared on ${path}, and ${problem}`, { cause });
    }
  });
}

function yieldedIfAny(content: Content, index: IndexState): Entry[] {
  try {
    return yielded(content, [index]);
  } catch (error) {
    if (!(error instanceof RingdexError)) throw error;
    return [];
  }
}

/** Throws if a backfill would erase a term that a writer gave. */
export function refuseErasure(stored: Content, next: Content, { name, path }: IndexState): void {
  const kept = new Set(next.entries);
  if (stored.entries.every((entry) => kept.has(entry))) return;
  const advice = 'check the path, or take the terms out with removeIndexes first';
  throw new RingdexError('INVALID_INDEX', `the object has ${name} terms that ${path} does not yield: ${advice}`);
}

/** Throws if a term that the writer gave has been dropped. It may repeat the stored ones, as a read and a rewrite does. */
export function refuseIgnored(
  given: Content,
  kept: Content,
  live: StoredObject | undefined,
  indexes: readonly IndexState[],
): void {
  if (given.entries.length === 0) return;
  const known = new Set([...kept.entries, ...(live ? entriesIn(live) : [])]);
  refuseDeclared(given.entries.filter((entry) => !known.has(entry)).map(fieldOfEntry), indexes);
}

/** Throws if any of these fields takes its terms from the value. */
export function refuseDeclared(fields: readonly string[], indexes: readonly IndexState[]): void {
  const index = indexes.find((one) => one.path !== null && isKeptUp(one) && fields.includes(one.field));
  if (!index) return;
  throw new RingdexError(
    'INVALID_INDEX',
    `${index.name} is declared on ${index.path}: set that field of the value instead`,
  );
}
