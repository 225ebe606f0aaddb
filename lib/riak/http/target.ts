// The path and query of a request, decoded as Riak decodes them.
import { type ByteString, fromBytes } from '../../util/bytes.js';
import { HttpError } from './exchange.js';

export interface Target {
  /** The host and port of a target that is a whole URL. They take the place of the `Host` header. */
  readonly controlPlane: string | undefined;
  readonly segments: readonly ByteString[];
  /** The first of each name. */
  readonly parameters: ReadonlyMap<string, ByteString>;
}

export function parseTarget(target: string): Target {
  const [, controlPlane, rest] = /^https?:\/\/([^/?]*)\/?(.*)$/is.exec(target) ?? [];
  const url = rest === undefined ? target : `/${rest}`;
  if (!url.startsWith('/')) throw new HttpError(400, 'The request target must be a path or an HTTP URL\n');
  const [path, query] = cut(url, '?');
  const segments = path.slice(1).split('/');
  if (segments.at(-1) === '') segments.pop();
  const parameters = new Map<string, ByteString>();
  for (const pair of query.split('&')) {
    const [name, value] = cut(pair, '=').map(decode) as [ByteString, ByteString];
    if (name !== '' && !parameters.has(name)) parameters.set(name, value);
  }
  return { controlPlane, segments: segments.map(decode), parameters };
}

function cut(text: string, mark: string): [string, string] {
  const at = text.indexOf(mark);
  return at < 0 ? [text, ''] : [text.slice(0, at), text.slice(at + 1)];
}

/** A `+` is a space in paths too, and a `%` that starts no escape stands for itself. */
export function decode(text: string): ByteString {
  return text.replace(/\+|%([\da-f]{2})/gi, (_, hex?: string) =>
    hex === undefined ? ' ' : String.fromCharCode(Number.parseInt(hex, 16)),
  );
}

export function encode(name: Uint8Array): string {
  return fromBytes(name).replace(/[^\w.~-]/g, percent);
}

export function percent(byte: ByteString): string {
  return `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
}
