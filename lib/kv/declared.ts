import type { IndexState } from '../control/state.js';
import { RingdexError } from '../errors.js';
import { valuesAt } from '../filter/path.js';
import { type Entry, fieldOfEntry, parseEntries } from '../index/entries.js';
import { checkLimit } from '../limits.js';
import { type Content, entriesIn, type StoredObject } from '../object/record.js';
import { decodeValue } from '../object/value.js';

/** Whether writes keep the index up. One that has failed waits for another build, which starts afresh. */
export function isKeptUp({ state }: IndexState): boolean {
  return state === 'building' || state === 'ready';
}

export function isDeclared(indexes: readonly IndexState[], entry: Entry): boolean {
  const field = fieldOfEntry(entry);
  return indexes.some((index) => index.path !== null && index.field === field);
}

/** The content with the entries of these indexes taken from its value, and from nowhere else. Throws if they cannot be. */
export function withDeclared<Given extends Content>(content: Given, indexes: readonly IndexState[]): Given {
  const declared = indexes.filter(({ path }) => path !== null);
  if (declared.length === 0) return content;
  const fields = new Set(declared.map(({ field }) => field));
  const entries = content.entries.filter((entry) => !fields.has(fieldOfEntry(entry)));
  let value: { parsed: unknown } | undefined;
  for (const { name, path } of declared.filter(isKeptUp)) {
    try {
      value ??= { parsed: decodeValue('json', content.value) };
      entries.push(...parseEntries({ [name]: valuesAt(value.parsed, path!.split('.')) }));
    } catch (cause) {
      if (!(cause instanceof RingdexError)) throw cause;
      const problem = cause.code === 'ENCODING' ? 'the value is not JSON' : cause.message;
      const code = cause.code === 'LIMIT_EXCEEDED' ? cause.code : 'INVALID_INDEX';
      throw new RingdexError(code, `${name} is declared on ${path}, and ${problem}`, { cause });
    }
  }
  checkLimit('entriesMax', entries.length, 'the number of index entries');
  return { ...content, entries: entries.sort() };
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
