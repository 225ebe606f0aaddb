// Tests stored objects against a filter, by presenting each sibling as a JSON document.
import { compileMatcher } from '../filter/matcher.js';
import { type Filter, stepsOfKey } from '../filter/parse.js';
import { decodeEntries } from '../index/entries.js';
import { type ByteString, toText } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import type { MaybeObject, Sibling } from './record.js';
import { decodeValue, type Encoding } from './value.js';

type Document = Record<string, unknown>;
export type ObjectTest = (key: ByteString, object: MaybeObject, encoding: Encoding) => boolean;

const compiled = new WeakMap<Filter, ObjectTest>();

/** An object passes if one of its siblings does. A missing object is tested as a document with no fields. */
export function compileFilter(filter: Filter): ObjectTest {
  let test = compiled.get(filter);
  if (test) return test;
  const matches = compileMatcher(filter);
  const roots = rootsOf(filter);
  test = (key, object, encoding): boolean => {
    if (!object) return matches({});
    const documents = object.siblings.map((sibling) => documentOf(sibling, roots, encoding));
    const shared = { key: toText(key), generation: object.generation, siblings: documents };
    return documents.some((document) => matches({ ...document, ...shared }));
  };
  compiled.set(filter, test);
  return test;
}

function rootsOf(filter: Filter): Set<string> {
  const roots = Object.entries(filter).flatMap(([path, parts]) =>
    path.startsWith('$') ? (parts as Filter[]).flatMap((part) => [...rootsOf(part)]) : stepsOfKey(path).slice(0, 1),
  );
  return new Set(roots.includes('siblings') ? ['value', 'indexes', 'meta'] : roots);
}

/** Builds a sibling's document. Only the roots that the filter looks at are decoded. */
function documentOf(sibling: Sibling, roots: ReadonlySet<string>, encoding: Encoding): Document {
  const { contentType, lastModified, expiresAt } = sibling;
  const document: Document = { contentType, lastModified };
  if (expiresAt !== 0) document.expiresAt = expiresAt;
  if (roots.has('meta')) document.meta = Object.fromEntries(sibling.meta);
  if (roots.has('indexes')) document.indexes = ifReadable(() => indexesOf(sibling));
  if (roots.has('value') && encoding !== 'buffer')
    document.value = ifReadable(() => decodeValue(encoding, sibling.value));
  return document;
}

/** A filter's numbers are doubles, so bigint terms are converted to doubles for comparison. */
function indexesOf({ entries }: Sibling): Document {
  const indexes = Object.entries(decodeEntries(entries, false));
  return Object.fromEntries(
    indexes.map(([name, terms]) => [name, terms.map((term) => (typeof term === 'bigint' ? Number(term) : term))]),
  );
}

/** Bytes that are not text, or not JSON, have no fields to test. */
function ifReadable(decode: () => unknown): unknown {
  try {
    return decode();
  } catch (error) {
    if (error instanceof RingdexError) return undefined;
    throw error;
  }
}
