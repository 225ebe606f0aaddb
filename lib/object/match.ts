// Tests stored objects against a filter, by presenting each sibling as a JSON document.
import { compileMatcher, type ValueTest } from '../filter/matcher.js';
import { type Filter, pathsOf } from '../filter/parse.js';
import { decodeEntries } from '../index/entries.js';
import { type ByteString, toText } from '../util/bytes.js';
import { unlessRefused } from '../util/errors.js';
import type { MaybeObject, Sibling } from './record.js';
import { decodeValue, documentOf, type Encoding } from './value.js';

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
    const documents = object.siblings.map((sibling) => subjectOf(sibling, roots, encoding));
    const shared = { key: toText(key), generation: object.generation, siblings: documents };
    return documents.some((document) => matches({ ...document, ...shared }));
  };
  compiled.set(filter, test);
  return test;
}

function rootsOf(filter: Filter): Set<string> {
  const roots = pathsOf(filter).map(([root]) => root!);
  return new Set(roots.includes('siblings') ? ['value', 'indexes', 'meta'] : roots);
}

/** Builds a sibling's document. Only the roots that the filter looks at are decoded. */
function subjectOf(sibling: Sibling, roots: ReadonlySet<string>, encoding: Encoding): Document {
  const { contentType, lastModified, expiresAt } = sibling;
  const document: Document = { contentType, lastModified };
  if (expiresAt !== 0) document.expiresAt = expiresAt;
  if (roots.has('meta')) document.meta = Object.fromEntries(sibling.meta);
  if (roots.has('indexes')) document.indexes = unlessRefused(() => indexesOf(sibling));
  if (roots.has('value') && encoding !== 'buffer')
    document.value = encoding === 'utf8' ? unlessRefused(() => decodeValue(encoding, sibling)) : documentOf(sibling);
  return document;
}

/** A filter's numbers are doubles, so bigint terms are converted to doubles for comparison. */
function indexesOf({ entries }: Sibling): Document {
  const indexes = Object.entries(decodeEntries(entries, false));
  return Object.fromEntries(
    indexes.map(([name, terms]) => [name, terms.map((term) => (typeof term === 'bigint' ? Number(term) : term))]),
  );
}

const compiledOnValues = [new WeakMap<Filter, ValueTest>(), new WeakMap<Filter, ValueTest>()];

/** The test of a decoded value, for a filter whose paths all start with `value`, as those of a `where` do. */
export function compileWhere(filter: Filter, caseless: boolean): ValueTest {
  const cache = compiledOnValues[Number(caseless)]!;
  let test = cache.get(filter);
  if (test) return test;
  const matches = compileMatcher(filter, caseless);
  cache.set(filter, (test = (value): boolean => matches({ value })));
  return test;
}
