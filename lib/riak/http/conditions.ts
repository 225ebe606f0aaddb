// HTTP's conditional requests. Riak reads and then writes; here the write fails if the object has changed in between.
import { createHash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { asBuffer } from '../../util/bytes.js';
import { Refusal } from '../service/refusal.js';
import type { FetchOptions, ObjectLocation, RiakObject, StoreOptions } from '../service/types.js';
import { HttpError, type Request } from './exchange.js';
import { vclockOf } from './headers.js';

const WRITE_CONDITIONS = ['if-match', 'if-none-match', 'if-unmodified-since', 'x-riak-if-not-modified'];
const RACES = new Set(['match_found', 'modified', 'notfound']);
/** Each failed attempt means that another writer succeeded, so only a very hot key uses them all. */
const ATTEMPTS_MAX = 64;

export function etagOf({ siblings }: RiakObject): string {
  if (siblings.length === 1) return siblings[0]!.vtag;
  const vtags = siblings.map(({ vtag }) => vtag).join();
  return createHash('sha256').update(vtags).digest('hex').slice(0, 22);
}

/** Throws 412 if the request must not go on. Otherwise says whether the client's copy is the object as it stands. */
export function isCached(headers: IncomingHttpHeaders, object: RiakObject | undefined): boolean {
  const { 'if-match': match, 'if-none-match': noneMatch } = headers;
  if (match !== undefined && !(object && lists(match, etagOf(object)))) throw preconditionFailed();
  if (!object) return false;
  const modified = Math.floor(object.siblings.at(-1)!.lastModified / 1000) * 1000;
  const unmodifiedSince = parseHttpDate(headers['if-unmodified-since']) ?? Infinity;
  if (match === undefined && modified > unmodifiedSince) throw preconditionFailed();
  if (noneMatch !== undefined) return lists(noneMatch.replaceAll('W/"', '"'), etagOf(object));
  return modified <= (parseHttpDate(headers['if-modified-since']) ?? -Infinity);
}

function lists(header: string, etag: string): boolean {
  return header === '*' || header.split(',').some((item) => [etag, `"${etag}"`].includes(item.trim()));
}

/** Calls `write` with options that make it fail unless the request's conditions still hold, and retries if it fails. */
export async function writeIf<Result>(
  request: Request,
  location: ObjectLocation,
  reading: FetchOptions,
  write: (conditions: StoreOptions) => Promise<Result>,
): Promise<Result> {
  const { headers, service } = request;
  const vclock = vclockOf(headers['x-riak-vclock']);
  if (WRITE_CONDITIONS.every((name) => headers[name] === undefined)) return write({ vclock });
  for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
    const object = await service.fetch(location, reading);
    checkWrite(headers, object);
    try {
      return await write(pinnedTo(object, headers, vclock));
    } catch (error) {
      if (!(error instanceof Refusal && RACES.has(error.reason.kind))) throw error;
    }
  }
  throw new HttpError(503, 'The object keeps changing: try again\n');
}

function checkWrite(headers: IncomingHttpHeaders, object: RiakObject | undefined): void {
  if (isCached({ ...headers, 'if-modified-since': undefined }, object)) throw preconditionFailed();
  const expected = headers['x-riak-if-not-modified'];
  if (expected !== undefined && !(object && isVclockOf(object, expected))) {
    throw new HttpError(409, 'The object has been modified\n');
  }
}

/** Options under which a write fails unless the conditions, which hold for `object`, still do. */
function pinnedTo(
  object: RiakObject | undefined,
  headers: IncomingHttpHeaders,
  vclock: Uint8Array | undefined,
): StoreOptions {
  if (!object) return { vclock, ifNoneMatch: true };
  const { 'if-match': match, 'if-none-match': noneMatch } = headers;
  // A client that names a version has seen all its siblings. Any other replaces only those that its vclock covers.
  const namesVersion = (match ?? '*') !== '*' || headers['x-riak-if-not-modified'] !== undefined;
  if (namesVersion) return { vclock: object.vclock, ifNotModified: true };
  return { vclock, ifStill: match === '*' && noneMatch === undefined ? 'exists' : object.version };
}

function isVclockOf(object: RiakObject, header: string | string[] | undefined): boolean {
  return asBuffer(object.vclock).equals(vclockOf(header) ?? Buffer.alloc(0));
}

function preconditionFailed(): HttpError {
  return new HttpError(412, 'Precondition Failed\n');
}

// Dates as RFC 9110 has them. `Date.parse` will not do: it reads one form as local time, and takes `0` for a year.

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const TIME = String.raw`(?<hour>[01]\d|2[0-3]):(?<minute>[0-5]\d):(?<second>[0-5]\d|60)`;
/** Some clients write the zone as mail does, which leaves no doubt about the time that they mean. */
const ZONE = String.raw`(?:GMT|UTC|(?<sign>[+-])(?<zoneHours>\d\d)(?<zoneMinutes>[0-5]\d))`;
const FORMS = [
  String.raw`[a-z]{3,9}, (?<day>\d\d?)[ -](?<month>[a-z]{3})[ -](?<year>\d\d|\d{4}) ${TIME} ${ZONE}`,
  String.raw`[a-z]{3} (?<month>[a-z]{3})  ?(?<day>\d\d?) ${TIME} (?<year>\d{4})`,
].map((form) => new RegExp(`^${form}$`, 'i'));

/** Epoch milliseconds, or undefined if the text is not a date. A year of two digits is at most 50 years after `now`. */
export function parseHttpDate(text: string | undefined, now: number = Date.now()): number | undefined {
  const parts = text === undefined ? undefined : FORMS.map((form) => form.exec(text)?.groups).find(Boolean);
  if (!parts) return undefined;
  const number = (name: string): number => Number(parts[name] ?? 0);
  const latestYear = new Date(now).getUTCFullYear() + 50;
  const year = parts.year!.length === 4 ? number('year') : latestYear - ((latestYear - number('year')) % 100);
  const month = MONTHS.indexOf(parts.month!.toLowerCase());
  const date = new Date(0);
  date.setUTCFullYear(year, month, number('day'));
  if (date.getUTCMonth() !== month) return undefined;
  const zoneMinutes = (parts.sign === '-' ? -1 : 1) * (60 * number('zoneHours') + number('zoneMinutes'));
  return date.setUTCHours(number('hour'), number('minute') - zoneMinutes, number('second'));
}
