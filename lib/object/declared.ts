// The entries that declared indexes take from a value.
import { checkPath, checkRoot, valuesAt } from '../filter/path.js';
import { type IndexDeclaration, isYielding } from '../index/declaration.js';
import { type Entry, parseEntries } from '../index/entries.js';
import { RingdexError } from '../util/errors.js';
import { type Origin, ORIGINS } from './record.js';
import { decodeValue } from './value.js';

/** Whether an entry exists only because its field is declared, and so is removed with the declaration. */
export function belongsTo(index: IndexDeclaration | undefined, origin: Origin): boolean {
  return origin === ORIGINS.yielded || (origin === ORIGINS.unknown && index?.ownsUnknown === true);
}

const stepsByIndex = new WeakMap<IndexDeclaration, readonly string[]>();

function stepsOf(index: IndexDeclaration): readonly string[] {
  if (!stepsByIndex.has(index)) stepsByIndex.set(index, checkPath(index.path, 'path'));
  return stepsByIndex.get(index)!;
}

/** The entries that these indexes' paths take from the value. Throws if the value does not suit one of them. */
export function yielded(bytes: Uint8Array, indexes: readonly IndexDeclaration[]): Entry[] {
  let value: { parsed: unknown } | undefined;
  return indexes.flatMap((index) => {
    const { name, path } = index;
    try {
      value ??= { parsed: decodeValue('json', bytes) };
      checkRoot(value.parsed, stepsOf(index));
      return parseEntries({ [name]: valuesAt(value.parsed, stepsOf(index)) });
    } catch (cause) {
      if (!(cause instanceof RingdexError)) throw cause;
      const problem = cause.code === 'ENCODING' ? 'the value is not JSON' : cause.message;
      const code = cause.code === 'LIMIT_EXCEEDED' ? cause.code : 'INVALID_INDEX';
      throw new RingdexError(code, `${name} is declared on ${path}, and ${problem}`, { cause });
    }
  });
}

export function yields(bytes: Uint8Array, index: IndexDeclaration, entry: Entry): boolean {
  try {
    return index.path !== null && yielded(bytes, [index]).includes(entry);
  } catch (error) {
    if (!(error instanceof RingdexError)) throw error;
    return false;
  }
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
