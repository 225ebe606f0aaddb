// Turns an object's siblings into their form in a dump, and back.
import { isUtf8 } from 'node:buffer';
import type { IndexDeclaration } from '../index/declaration.js';
import { fieldOfEntry } from '../index/entries.js';
import { isHidden } from '../index/term.js';
import { sizeOf } from '../object/change.js';
import { yielded } from '../object/declared.js';
import { ORIGINS, originsOf, type Sibling, withOrigins } from '../object/record.js';
import { asBuffer } from '../util/bytes.js';
import { checkLimit } from '../util/limits.js';
import { dumpEntry, restoreEntry } from './entries.js';
import { damaged, type DumpedSibling } from './format.js';

/** Escapes can make text six times as long. A larger object is written in base64, so that its line fits in a string. */
const READABLE_BYTES_MAX = 16 << 20;
/** JSON that nests deeper is written as text, since a reader could run out of stack on it. */
const DEPTH_MAX = 100;

/** Hidden entries are left out, because the value and the index's definition determine them. */
export function dumpSiblings(siblings: readonly Sibling[]): DumpedSibling[] {
  const isSmall = sizeOf(siblings) <= READABLE_BYTES_MAX;
  const unlessEmpty = <List extends readonly unknown[]>(list?: List): List | undefined =>
    list?.length ? list : undefined;
  return siblings.map((sibling) => {
    const entries = [...originsOf(sibling)].filter(([entry]) => !isHidden(fieldOfEntry(entry)));
    return {
      ...dumpValue(asBuffer(sibling.value), isSmall),
      contentType: sibling.contentType,
      lastModified: sibling.lastModified,
      expiresAt: sibling.expiresAt || undefined,
      meta: unlessEmpty(sibling.meta),
      attributes: unlessEmpty(sibling.attributes),
      entries: unlessEmpty(entries.map(([entry, origin]) => dumpEntry(entry, origin))),
    };
  });
}

/** Works out the hidden entries of the indexes that are ready. Any other index gets its own from its next build. */
export function restoreSibling(dumped: DumpedSibling, indexes: readonly IndexDeclaration[]): Omit<Sibling, 'seqNo'> {
  const { contentType, lastModified, expiresAt = 0, meta = [], attributes, entries = [] } = dumped;
  const value = restoreValue(dumped);
  checkLimit('valueBytesMax', value.length, 'the size of the value');
  const origins = new Map(entries.map(restoreEntry));
  const withHidden = indexes.filter(({ state, fields, hasMarks }) => state === 'ready' && (fields ?? hasMarks));
  for (const entry of yielded({ value, contentType }, withHidden)) {
    if (isHidden(fieldOfEntry(entry))) origins.set(entry, ORIGINS.yielded);
  }
  return withOrigins({ value, contentType, lastModified, expiresAt, meta, attributes, entries: [] }, origins);
}

function dumpValue(bytes: Buffer, isSmall: boolean): Pick<DumpedSibling, 'value' | 'text' | 'base64'> {
  if (!isSmall || !isUtf8(bytes)) return { base64: bytes.toString('base64') };
  const text = bytes.toString();
  try {
    const value: unknown = JSON.parse(text);
    return isShallow(value, DEPTH_MAX) && JSON.stringify(value) === text ? { value } : { text };
  } catch {
    return { text };
  }
}

function restoreValue({ value, text, base64 }: DumpedSibling): Buffer {
  if (base64 !== undefined) return Buffer.from(base64, 'base64');
  if (!isShallow(value, DEPTH_MAX)) throw damaged(`a value that nests over ${DEPTH_MAX} deep must be given as text`);
  return Buffer.from(text ?? JSON.stringify(value));
}

function isShallow(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return depth > 0 && Object.values(value).every((item) => isShallow(item, depth - 1));
}
