// Between Riak's contents and the library's siblings. What the library has no field for travels as attributes.
import { isUtf8 } from 'node:buffer';
import type { ContentOptions, Sibling } from '../../api/object-types.js';
import type { RawPutOptions, RawSibling } from '../../api/raw.js';
import { kindOf } from '../../index/term.js';
import { asBuffer, type ByteString, fromBytes, toBytes } from '../../util/bytes.js';
import { checkLimit } from '../../util/limits.js';
import { type IndexProblem, invalid, Refusal } from './refusal.js';
import type { Content, Link, Pair, StoredContent } from './types.js';

/** `untyped` marks a value that came with no content type, and `meta` is a pair that a record of text cannot hold. */
type AttributeName = 'untyped' | 'charset' | 'encoding' | 'link' | 'meta';

export const UNTYPED = 'application/octet-stream';

/** The library sees the charset as HTTP does, at the end of the content type. */
export function toPutOptions(content: Content): ContentOptions & Pick<RawPutOptions, 'attributes'> {
  checkLimit('metaBytesMax', sizeBesideValue(content), 'the size of meta, links and the content type');
  const { contentType, charset, contentEncoding } = content;
  const attributes: [AttributeName, string][] = [];
  const keep = (name: AttributeName, ...parts: Uint8Array[]): void => {
    attributes.push([name, JSON.stringify(parts.map(fromBytes))]);
  };
  if (!contentType) keep('untyped');
  if (charset) keep('charset', charset);
  if (contentEncoding) keep('encoding', contentEncoding);
  for (const { bucket, key, tag } of content.links) keep('link', bucket, key, tag);
  const meta = new Map<string, string>();
  for (const { key, value } of content.meta) {
    const name = asBuffer(key).toString();
    if (isUtf8(key) && isUtf8(value) && !meta.has(name)) meta.set(name, asBuffer(value).toString());
    else keep('meta', key, value);
  }
  return {
    indexes: parseIndexes(content.indexes) as object as ContentOptions['indexes'],
    meta: Object.fromEntries(meta),
    contentType: (contentType ? textOf(contentType, 'a content type') : UNTYPED) + charsetSuffix(charset),
    ...(attributes.length > 0 && { attributes }),
  };
}

export function toContent(sibling: Sibling<Uint8Array, Uint8Array>): StoredContent {
  const { seqNo, attributes } = (sibling as typeof sibling & RawSibling).raw;
  const kept = (wanted: AttributeName): Uint8Array[][] =>
    attributes.filter(([name]) => name === wanted).map(([, parts]) => (JSON.parse(parts) as ByteString[]).map(toBytes));
  const { value, contentType, lastModified } = sibling;
  const charset = kept('charset')[0]?.[0];
  const mediaType = contentType.slice(0, contentType.length - charsetSuffix(charset).length);
  const indexes = (Object.entries(sibling.indexes) as [string, Term[]][]).filter(([name]) => kindOf(name) !== 'geo');
  return {
    value,
    contentType: kept('untyped').length > 0 ? undefined : Buffer.from(mediaType),
    charset,
    contentEncoding: kept('encoding')[0]?.[0],
    links: kept('link').map(([bucket, key, tag]): Link => ({ bucket: bucket!, key: key!, tag: tag! })),
    meta: [
      ...Object.entries(sibling.meta).map(([name, text]) => ({ key: Buffer.from(name), value: Buffer.from(text) })),
      ...kept('meta').map(([key, bytes]): Pair => ({ key: key!, value: bytes! })),
    ],
    indexes: indexes.flatMap(([name, terms]) => {
      const key = Buffer.from(name);
      return terms.map((term) => ({ key, value: termBytes(term) }));
    }),
    vtag: seqNo.toString(36) + Math.trunc(lastModified).toString(36),
    lastModified,
  };
}

export function textOf(bytes: Uint8Array, subject: string): string {
  if (!isUtf8(bytes)) throw invalid(`${subject} must be UTF-8 text`);
  return asBuffer(bytes).toString();
}

function charsetSuffix(charset: Uint8Array | undefined): string {
  return charset?.length ? `; charset=${textOf(charset, 'a charset')}` : '';
}

/** Each link and pair counts for a little more than its bytes, so that empty ones are bounded too. */
function sizeBesideValue({ contentType, charset, contentEncoding, links, meta }: Content): number {
  let bytes = (contentType?.length ?? 0) + (charset?.length ?? 0) + (contentEncoding?.length ?? 0);
  for (const { bucket, key, tag } of links) bytes += 8 + bucket.length + key.length + tag.length;
  for (const { key, value } of meta) bytes += 8 + key.length + value.length;
  return bytes;
}

// Index fields and terms as Riak's protocols carry them: bytes, with integers as decimal text.

export type Term = Uint8Array | number | bigint;

export interface Field {
  readonly name: string;
  readonly kind: 'bin' | 'int' | '$key' | '$bucket';
}

const PROBLEMS_MAX = 100;

export function parseField(bytes: Uint8Array): Field | undefined {
  checkLimit('nameBytesMax', bytes.length, 'the size of an index name');
  if (!isUtf8(bytes)) return undefined;
  const name = asBuffer(bytes).toString().toLowerCase();
  if (name === '$key' || name === '$bucket') return { name, kind: name };
  const kind = /._(bin|int)$/s.exec(name)?.[1] as 'bin' | 'int' | undefined;
  return kind && { name, kind };
}

/** Returns undefined if the field holds integers and the bytes are not one. */
export function parseTerm({ kind }: Field, bytes: Uint8Array): Term | undefined {
  if (kind !== 'int') return bytes;
  checkLimit('termBytesMax', bytes.length, 'the number of digits in a term');
  const text = fromBytes(bytes);
  return /^[+-]?\d+$/.test(text) ? BigInt(text) : undefined;
}

function termBytes(term: Term): Uint8Array {
  return term instanceof Uint8Array ? term : Buffer.from(String(term));
}

/** Entries that name `$key` or `$bucket` are dropped: Riak takes them too, and never reads them. */
function parseIndexes(pairs: readonly Pair[]): Record<string, Term[]> {
  const indexes: Record<string, Term[]> = {};
  const problems: IndexProblem[] = [];
  for (const { key, value } of pairs) {
    const field = parseField(key);
    const term = field && parseTerm(field, value);
    if (!field) problems.push({ kind: 'unknown_field_type', field: key });
    else if (term === undefined) problems.push({ kind: 'field_parsing_failed', field: Buffer.from(field.name), value });
    else if (field.kind === 'bin' || field.kind === 'int') (indexes[field.name] ??= []).push(term);
    if (problems.length === PROBLEMS_MAX) break;
  }
  if (problems.length > 0) throw new Refusal({ kind: 'precommit_fail', problems });
  return indexes;
}
