// Riak's replies, in the forms that the embedded store returns.
import { isUtf8 } from 'node:buffer';
import type { IntTerm, Key } from '../../api/object-types.js';
import type { PortableObject, PortableRow, PortableSibling } from '../../api/portable-types.js';
import { conflict, setOrFail } from '../../api/present.js';
import type { Condition } from '../../index/condition.js';
import { decodeEntries, type Entry } from '../../index/entries.js';
import { decodeTerm, KEY_FIELD, keyOf, kindOf, type Row, termOf } from '../../index/term.js';
import { decodeValue } from '../../object/value.js';
import { type ByteString, fromBytes, toOutput } from '../../util/bytes.js';
import { messageOf, RingdexError } from '../../util/errors.js';
import { fromPbContent, NO_BYTES } from '../pb/convert.js';
import type { Decoded } from '../pb/schema.js';
import { toPutOptions } from '../service/content.js';
import type { RemoteContext } from './remote.js';
import { termFromWire } from './terms.js';

type Content = Decoded<'Content'>;

function microsecondsOf({ lastMod = 0, lastModUsecs = 0 }: Content): number {
  return lastMod * 1e6 + lastModUsecs;
}

export function lastModifiedOf(contents: readonly Content[]): number {
  return Math.floor(Math.max(...contents.map(microsecondsOf)) / 1000);
}

/** Riak stores entries named `$key` and `$bucket` if it is sent them, and never reads them. */
function indexesOf(contents: readonly Content[], binary: boolean): unknown {
  const entries = new Set<Entry>();
  for (const { key, value = NO_BYTES } of contents.flatMap(({ indexes }) => indexes)) {
    const field = fromBytes(key);
    const kind = kindOf(field);
    if (kind && kind !== 'geo')
      entries.add(`${field}\0${termFromWire(kind, fromBytes(value), toOutput(field, false) as string)}`);
  }
  return decodeEntries([...entries].sort(), binary);
}

/** Gives the meta and content type the form that they would have if a ringdex server had taken the same put. */
function describe(content: Content): ReturnType<typeof toPutOptions> {
  const { meta, ...rest } = fromPbContent({ ...content, indexes: [] });
  // Meta that is plain text needs no conversion, and so is read even if it is over the limit on writes.
  const texts = new Map(content.usermeta.map((pair) => [pair.key.toString(), pair.value?.toString() ?? '']));
  const isPlain = texts.size === meta.length && meta.every((pair) => isUtf8(pair.key) && isUtf8(pair.value));
  try {
    if (!isPlain) return toPutOptions({ ...rest, meta });
    return { ...toPutOptions({ ...rest, meta: [] }), meta: Object.fromEntries(texts) };
  } catch (cause) {
    throw new RingdexError('ENCODING', `the stored object cannot be read: ${messageOf(cause)}`, { cause });
  }
}

export function presentSibling({ encoding, binary }: RemoteContext, content: Content): PortableSibling<unknown, Key> {
  const described = describe(content);
  const sibling = {
    value: decodeValue(encoding, { value: content.value, contentType: described.contentType! }),
    indexes: {},
    meta: described.meta as Record<string, string>,
    contentType: described.contentType!,
    lastModified: lastModifiedOf([content]),
  };
  // Only `copyBucket` reads the attributes: links, an encoding and whatever else the library has no field for.
  const { attributes } = described;
  if (attributes) Object.defineProperty(sibling, 'raw', { value: { attributes } });
  return setOrFail(sibling, 'indexes', () => indexesOf([content], binary));
}

export function presentObject(
  remote: RemoteContext,
  key: ByteString,
  contents: readonly Content[],
  vclock: Uint8Array | undefined,
): PortableObject<unknown, Key> {
  const oldestFirst = contents.toSorted((one, other) => microsecondsOf(one) - microsecondsOf(other));
  const siblings = oldestFirst.map((content) => presentSibling(remote, content));
  const object = { key: '', ...siblings.at(-1)!, context: remote.contextOf(key, vclock), siblings };
  setOrFail(object, 'key', () => toOutput(key, remote.binary));
  if (siblings.length === 1) return setOrFail(object, 'indexes', () => siblings[0]!.indexes);
  setOrFail(object, 'indexes', () => indexesOf(contents, remote.binary));
  return setOrFail(object, 'value', () => conflict(key, siblings.length));
}

export function presentRow(
  { name, binary }: RemoteContext,
  { field, index }: Condition,
  row: Row,
): PortableRow<Key | IntTerm, Key> {
  const key = toOutput(keyOf(row), binary);
  if (field === KEY_FIELD) return { term: index === '$bucket' ? toOutput(name, binary) : key, key };
  return setOrFail({ term: '', key }, 'term', () => decodeTerm(field.kind, termOf(row), binary));
}
