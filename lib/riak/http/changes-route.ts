// A bucket's change feed over HTTP, as JSON Lines. Changes are read only as fast as the client takes them.
import { setImmediate } from 'node:timers/promises';
import * as is from '../../api/is.js';
import type { AnyRow } from '../../api/rows.js';
import { type Encoding, ENCODINGS } from '../../object/value.js';
import type { ChangesOptions } from '../../ringdex.js';
import { toText } from '../../util/bytes.js';
import { invalidArgument, show } from '../../util/errors.js';
import type { Header, Reply, Request } from './exchange.js';
import { toJsonError } from './json-errors.js';
import { rowText } from './json-rows.js';

type AnyChange = AnyRow & { readonly deleted: boolean; readonly cursor: string };
type Changes = AsyncGenerator<AnyChange, void>;

const PARAMETERS = ['since', 'live', 'values', 'metadata', 'limit', 'encoding'];
const HEADERS: readonly Header[] = [
  ['Content-Type', 'application/x-ndjson'],
  ['Cache-Control', 'no-store'],
];
const CHUNK_LENGTH = 64 << 10;

export async function getChanges(request: Request): Promise<Reply> {
  const { service, type, names, signal, via } = request;
  try {
    const { encoding, ...options } = optionsOf(request);
    const bucket = await service.handle({ type, bucket: names[0]! }, encoding);
    const body = answerText(bucket.changes({ ...options, signal, via }) as Changes, options.live === true);
    await body.next();
    // JSON allows a space before a value.
    return { status: 200, headers: HEADERS, body, isStream: true, filler: ' ' };
  } catch (error) {
    throw toJsonError(error);
  }
}

/** The library checks `since`, the paths and the range of `limit`, as it does for any caller. */
function optionsOf({ parameters }: Request): ChangesOptions & { encoding: Encoding } {
  const stray = [...parameters.keys()].find((name) => !PARAMETERS.includes(name));
  if (stray !== undefined) throw invalidArgument(`the URL takes ${PARAMETERS.join(', ')}, not ${show(toText(stray))}`);
  const read = (name: string): unknown => {
    const given = parameters.get(name);
    if (given === undefined) return undefined;
    try {
      return JSON.parse(toText(given)) ?? given;
    } catch {
      return toText(given);
    }
  };
  const encoding = parameters.get('encoding') ?? 'json';
  is.oneOf(...ENCODINGS)(encoding, 'encoding');
  const options = Object.fromEntries(['live', 'values', 'metadata', 'limit'].map((name) => [name, read(name)]));
  return { ...options, since: parameters.get('since'), encoding: encoding as Encoding };
}

/** The first step gives no text. It throws if the feed is refused, while there is still a status to say so. */
async function* answerText(changes: Changes, isLive: boolean): AsyncGenerator<string, void> {
  try {
    const first = changes.next();
    // A live feed may have no change for days, but the library checks the options and the cursor before any I/O.
    await (isLive ? Promise.race([first, setImmediate()]) : first);
    yield '';
    yield* chunksOf(changes, first);
  } finally {
    await changes.return();
  }
}

/** Joins the lines that come in one turn of the event loop. With one line a turn, a feed would fall behind its writers. */
async function* chunksOf(changes: Changes, first: ReturnType<Changes['next']>): AsyncGenerator<string, void> {
  let chunk = '';
  let turnEnd: Promise<undefined> | undefined;
  try {
    for (let next = first; ; ) {
      const step = await (turnEnd ? Promise.race([next, turnEnd]) : next);
      if (step?.done) break;
      if (step) chunk += lineOf(step.value);
      if (!step || chunk.length >= CHUNK_LENGTH) {
        yield chunk;
        chunk = '';
      }
      turnEnd = chunk === '' ? undefined : (turnEnd ?? setImmediate(undefined));
      if (step) next = changes.next();
    }
  } catch (error) {
    chunk += `${JSON.stringify({ error: toJsonError(error).details })}\n`;
  }
  yield chunk;
}

/** Stored JSON may be laid out over lines. A raw line break in JSON is always white space, so a space can stand for it. */
function lineOf(change: AnyChange): string {
  const { deleted, cursor } = change;
  return `${rowText(change, { deleted, cursor }).replace(/[\n\r]/g, ' ')}\n`;
}
