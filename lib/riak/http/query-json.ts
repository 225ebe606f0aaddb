// The JSON forms of a query and its rows. What JSON lacks is tagged: {"$bigint": digits} and {"$base64": bytes}.
import { isUtf8 } from 'node:buffer';
import { isRecord } from '../../api/check.js';
import type { AnyRow } from '../../api/rows.js';
import type { AnyQuery, Sibling } from '../../ringdex.js';
import { asBuffer } from '../../util/bytes.js';
import { invalidArgument, messageOf, RingdexError, show } from '../../util/errors.js';
import { checkLimit } from '../../util/limits.js';

type Fields = Record<string, unknown>;

const TERM_OPTIONS = new Set(['eq', 'prefix', 'gt', 'gte', 'lt', 'lte']);

/** Only undoes the tags. The library checks the rest, as it does for any caller. */
export function parseQuery(body: Buffer): AnyQuery {
  if (!isUtf8(body)) throw invalidArgument('the body is not UTF-8');
  let given: unknown;
  try {
    given = JSON.parse(body.toString());
  } catch (error) {
    throw invalidArgument(`the body is not JSON: ${messageOf(error)}`);
  }
  if (!isRecord(given)) throw invalidArgument(`a query must be a JSON object, not ${show(given)}`);
  if ('query_list' in given) {
    const message = "ringdex does not support OpenRiak's query API (query_list): this route takes ringdex's own query";
    throw new RingdexError('UNSUPPORTED', message);
  }
  if ('signal' in given) throw invalidArgument('a query over HTTP has no signal: close the connection to cancel it');
  return revived(given, 0) as AnyQuery;
}

function revived(part: unknown, depth: number): unknown {
  if (!isRecord(part)) return part;
  checkLimit('queryDepthMax', depth, 'the nesting of and, or and not');
  const revive = (name: string, value: unknown): unknown => {
    if (TERM_OPTIONS.has(name)) return untagged(value);
    if (name === 'not') return revived(value, depth + 1);
    if (!Array.isArray(value)) return value;
    if (name === 'keys') return value.map(untagged);
    return name === 'and' || name === 'or' ? value.map((one) => revived(one, depth + 1)) : value;
  };
  return Object.fromEntries(Object.entries(part).map(([name, value]) => [name, revive(name, value)]));
}

function untagged(given: unknown): unknown {
  if (!isRecord(given)) return given;
  const [[tag, text] = [], stray] = Object.entries(given);
  if (typeof text === 'string' && stray === undefined) {
    // Converting digits takes more than linear time, so their number is checked first.
    if (tag === '$bigint') checkLimit('termBytesMax', text.length, 'the number of digits in a $bigint');
    if (tag === '$bigint' && /^-?\d+$/.test(text)) return BigInt(text);
    const bytes = Buffer.from(text, 'base64');
    if (tag === '$base64' && bytes.toString('base64') === text) return bytes;
  }
  throw invalidArgument('an object as a term or key must be {"$bigint":"digits"} or {"$base64":"padded base64"}');
}

/** A row from a handle with `binary: true`. A value that cannot be decoded gives way to `error`. */
export function rowText(row: AnyRow): string {
  const { key, term, metadata } = row;
  const shown: Fields = { term: taggedName(term), key: taggedName(key) };
  if (metadata) shown.metadata = { ...metadata, indexes: taggedIndexes(metadata.indexes) };
  const siblings = row.siblings as Sibling<unknown, Uint8Array>[] | undefined;
  if (!siblings) return withMember(shown, valueMember(row, row.raw?.[0]));
  const texts = siblings.map((sibling, at) => {
    const described = { ...sibling, value: undefined, raw: undefined, indexes: taggedIndexes(sibling.indexes) };
    return withMember(described, valueMember(sibling, row.raw?.[at]));
  });
  return withMember(shown, `"siblings":[${texts.join()}]`);
}

function withMember(fields: Fields, member: string): string {
  return JSON.stringify(fields).slice(0, -1) + (member && `,${member}`) + '}';
}

/** Stored JSON is sent as it is once it has been seen to parse, since its numbers may not fit a double. */
function valueMember(holder: { readonly value?: unknown }, stored: Uint8Array | undefined): string {
  try {
    const { value } = holder;
    if (value === undefined) return '';
    return `"value":${stored ? asBuffer(stored).toString() : JSON.stringify(taggedValue(value))}`;
  } catch (error) {
    if (!(error instanceof RingdexError)) throw error;
    return `"error":${JSON.stringify({ code: error.code, message: error.message })}`;
  }
}

function taggedName(name: unknown): unknown {
  if (typeof name === 'bigint') return { $bigint: String(name) };
  return name instanceof Uint8Array && isUtf8(name) ? asBuffer(name).toString() : taggedValue(name);
}

function taggedValue(value: unknown): unknown {
  return value instanceof Uint8Array ? { $base64: asBuffer(value).toString('base64') } : value;
}

function taggedIndexes(indexes: object): Fields {
  const entries = Object.entries(indexes as Record<string, unknown[]>);
  return Object.fromEntries(entries.map(([index, terms]) => [index, terms.map(taggedName)]));
}
