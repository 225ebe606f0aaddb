// A value's description, to and from headers. Node gives and takes a header as one character for each byte.
import { type ByteString, fromBytes, toBytes } from '../../util/bytes.js';
import { UNTYPED } from '../service/content.js';
import type { Content, Link, Pair, StoredContent } from '../service/types.js';
import { type Header, HttpError } from './exchange.js';
import { decode, encode, percent } from './target.js';

const META = 'x-riak-meta-';
const INDEX = 'x-riak-index-';

/** What links are relative to. */
export interface LinkBase {
  readonly bucket: Uint8Array;
  readonly isOldForm: boolean;
}

export function parseDescription(rawHeaders: readonly string[]): Omit<Content, 'value'> {
  const joined = joinRepeats(rawHeaders);
  const type = joined.get('content-type')?.[1];
  if (!type) throw new HttpError(400, 'Missing Content-Type request header');
  const meta: Pair[] = [];
  const indexes: Pair[] = [];
  for (const [lowered, [name, value]] of joined) {
    if (lowered.startsWith(META)) meta.push({ key: toBytes(name), value: toBytes(value) });
    if (!lowered.startsWith(INDEX)) continue;
    const key = toBytes(lowered.slice(INDEX.length));
    // Not `\s`, which would take the byte A0 of a UTF-8 character for a blank.
    for (const term of value.split(/,[ \t]/)) indexes.push({ key, value: toBytes(term) });
  }
  const charset = /;[ \t]?charset=([\w.:+-]+)$/i.exec(type);
  const encoding = joined.get('content-encoding')?.[1];
  return {
    contentType: toBytes(type.slice(0, charset?.index)),
    charset: charset ? toBytes(charset[1]!) : undefined,
    contentEncoding: encoding ? toBytes(encoding) : undefined,
    links: parseLinks(joined.get('link')?.[1] ?? ''),
    meta,
    indexes,
  };
}

/** Joins the values of repeated headers, by name in lower case. A header keeps its first spelling. */
function joinRepeats(rawHeaders: readonly string[]): Map<string, Header> {
  const joined = new Map<string, Header>();
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const name = rawHeaders[at]!;
    const value = rawHeaders[at + 1]!;
    const earlier = joined.get(name.toLowerCase());
    joined.set(name.toLowerCase(), earlier ? [earlier[0], `${earlier[1]}, ${value}`] : [name, value]);
  }
  return joined;
}

const KEY_LINK =
  /^[ \t]*<\/(?:buckets\/([^/>]*)\/keys|riak\/([^/>]*))\/([^/>]*)>;[ \t]*(?:riaktag|rel)="([^"]*)"[ \t]*$/;
const UP_LINK = /^[ \t]*(?:<[^>]*>;[ \t]*rel="up"[ \t]*)?$/;

function parseLinks(header: ByteString): Link[] {
  return header.split(',').flatMap((text) => {
    if (UP_LINK.test(text)) return [];
    const [, bucket, oldBucket, key, tag] = KEY_LINK.exec(text) ?? [];
    if (key === undefined) {
      throw new HttpError(400, 'Invalid Link header. Links must be of the form </buckets/B/keys/K>; riaktag="TAG"\n');
    }
    const bytes = (encoded: string): Uint8Array => toBytes(decode(encoded));
    return [{ bucket: bytes(bucket ?? oldBucket!), key: bytes(key), tag: bytes(tag!) }];
  });
}

export function contentTypeOf({ contentType, charset }: Content): ByteString {
  const type = contentType?.length ? fromBytes(contentType) : UNTYPED;
  return charset?.length ? `${type}; charset=${fromBytes(charset)}` : type;
}

/** Describes a sibling in the headers of a reply, or of a MIME part, which has a bare vtag and a line for each term. */
export function describe(content: StoredContent, linkBase: LinkBase, form: 'reply' | 'part'): Header[] {
  const headers: Header[] = [
    ['Content-Type', contentTypeOf(content)],
    ['Link', linksOf(content.links, linkBase)],
    form === 'part' ? ['Etag', content.vtag] : ['ETag', `"${content.vtag}"`],
    ['Last-Modified', new Date(content.lastModified).toUTCString()],
  ];
  if (content.contentEncoding?.length) headers.push(['Content-Encoding', fromBytes(content.contentEncoding)]);
  for (const { key, value } of content.meta) {
    // Without the prefix, stored meta could pose as any header.
    const name = fromBytes(key);
    headers.push([name.toLowerCase().startsWith(META) ? name : `X-Riak-Meta-${name}`, fromBytes(value)]);
  }
  for (const { key, value } of content.indexes) {
    const name = INDEX + fromBytes(key);
    const [lastName, terms] = headers.at(-1)!;
    if (form === 'reply' && name === lastName) headers[headers.length - 1] = [name, `${terms}, ${fromBytes(value)}`];
    else headers.push([name, fromBytes(value)]);
  }
  return headers.map(escapeHeader);
}

/** Percent-encodes each byte that a header cannot hold, so that stored text cannot start another header. */
function escapeHeader([name, value]: Header): Header {
  return [name.replace(/[^\w!#$%&'*+.^`|~-]/g, percent), value.replace(/[^\t -~\x80-\xff]/g, percent)];
}

function linksOf(links: readonly Link[], { bucket, isOldForm }: LinkBase): string {
  const own = links.map((link) => `<${pathOf(link.bucket, link.key, isOldForm)}>; riaktag="${encode(link.tag)}"`);
  return [...own, `</${isOldForm ? 'riak' : 'buckets'}/${encode(bucket)}>; rel="up"`].join(', ');
}

export function pathOf(bucket: Uint8Array, key: Uint8Array, isOldForm: boolean): string {
  return isOldForm ? `/riak/${encode(bucket)}/${encode(key)}` : `/buckets/${encode(bucket)}/keys/${encode(key)}`;
}

export function vclockOf(header: string | string[] | undefined): Uint8Array | undefined {
  return header ? Buffer.from(String(header), 'base64') : undefined;
}
