// A request's path and parameters, decoded as Riak decodes them and refused in Riak's words.
import { type ByteString, fromBytes, toText } from '../../util/bytes.js';
import { show } from '../../util/errors.js';
import type { QuorumName, Quorums, RiakQuorum, Timeouts } from '../service/types.js';
import { HttpError, type Request } from './exchange.js';

export interface Target {
  /** The host and port of a target that is a whole URL. They take the place of the `Host` header. */
  readonly authority: string | undefined;
  readonly segments: readonly ByteString[];
  /** The query's parameters. Of a repeated name, only the first value counts. */
  readonly parameters: ReadonlyMap<string, ByteString>;
}

export function parseTarget(target: string): Target {
  const [, authority, rest] = /^https?:\/\/([^/?]*)\/?(.*)$/is.exec(target) ?? [];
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
  return { authority, segments: segments.map(decode), parameters };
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

const QUORUMS = new Map<string, QuorumName>([
  ['r', 'r'],
  ['pr', 'pr'],
  ['w', 'w'],
  ['dw', 'dw'],
  ['pw', 'pw'],
  ['rw', 'rw'],
  ['node_confirms', 'nodeConfirms'],
]);

export function quorumsOf({ parameters }: Request): Quorums {
  const quorums: Partial<Record<QuorumName, RiakQuorum>> = {};
  for (const [name, text] of parameters) {
    const quorum = QUORUMS.get(name);
    if (quorum !== undefined) quorums[quorum] = parseQuorum(name, text);
    // Reads are exact, so these two change nothing, but a bad one is still a bad request.
    if ((name === 'basic_quorum' || name === 'notfound_ok') && !/^(true|false|default)$/i.test(text)) {
      throw new HttpError(400, `${name} query parameter must be true or false\n`);
    }
  }
  return quorums;
}

function parseQuorum(name: string, text: string): RiakQuorum {
  if (text === 'one' || text === 'quorum' || text === 'all' || text === 'default') return text;
  const count = parseInteger(text);
  if (count !== undefined && count >= 0) return count;
  const words = "'one', 'quorum' or 'all'";
  throw new HttpError(400, `${name} query parameter must be an integer or one of the following words: ${words}\n`);
}

export function timeoutsOf({ parameters, signal, via }: Request): Timeouts {
  const text = parameters.get('timeout');
  if (text === undefined) return { signal, via };
  const timeoutMs = parseInteger(text);
  if (timeoutMs !== undefined && timeoutMs >= 0) return { timeoutMs, signal, via };
  throw new HttpError(400, `Bad timeout value ${show(toText(text))}. Must be a non-negative integer\n`);
}

export function flagOf({ parameters }: Request, name: string): boolean {
  const text = parameters.get(name) ?? 'false';
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  throw new HttpError(400, `Invalid "${name}". ${show(toText(text))} is not a boolean`);
}

export function maxResultsOf({ parameters }: Request): number | undefined {
  const text = parameters.get('max_results');
  if (text === undefined) return undefined;
  const count = parseInteger(text);
  if (count !== undefined && count > 0) return count;
  throw new HttpError(400, `Invalid "max_results". ${count ?? show(toText(text))} is not a positive integer`);
}

function parseInteger(text: string): number | undefined {
  return /^[+-]?\d+$/.test(text) ? Math.min(Number(text), Number.MAX_SAFE_INTEGER) : undefined;
}
