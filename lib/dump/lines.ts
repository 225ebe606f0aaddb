// A dump as text: writing a line with its checksum, and reading a whole dump back from a stream of bytes.
import { constants } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { crc32 } from 'node:zlib';
import { isRecord } from '../api/check.js';
import { RingdexError } from '../util/errors.js';
import { atLine, checkLine, damaged, DUMP_VERSION, forLine, type Line, type Numbered } from './format.js';

const BEYOND_PRINTABLE_ASCII = /[\u007f-\uffff]/g;
const CHECKSUM = /,"crc":"([0-9a-f]{8})"}$/;
const CHECKSUM_CHARS = ',"crc":"00000000"}'.length;
/** A file that is no dump may be one huge line, which need not be read to its end. */
const HEADER_CHARS_MAX = 64 * 1024;
const NOT_A_DUMP =
  'this is not the first line of a dump, as ringdex export writes it (decompress one that is compressed)';

/** A line is printable ASCII, so no terminal obeys it, and no shell that guesses its encoding can change it. */
export function writeLine(line: Line): string {
  const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const body = JSON.stringify(line).replace(BEYOND_PRINTABLE_ASCII, escape).slice(0, -1);
  return `${body},"crc":"${crc32(body).toString(16).padStart(8, '0')}"}`;
}

/** Gives every line but the last. It ends without an error only if the dump was whole. */
export async function* readLines(input: AsyncIterable<Uint8Array>): AsyncGenerator<Numbered<Line>, void> {
  let [count, last, hasEnded] = [0, 0, false];
  for await (const { number, text, isTerminated } of split(input)) {
    if (text === '') continue;
    last = number;
    if (hasEnded) throw atLine(number, damaged('it comes after the line that ends the dump'));
    const line = forLine(number, () => parse(text, count === 0, isTerminated));
    hasEnded = line.kind === 'end';
    if (line.kind !== 'end') yield { number, line };
    else if (line.lines !== count)
      throw atLine(number, damaged(`${line.lines} lines were written before it, but ${count} are there`));
    count += 1;
  }
  if (count === 0) throw damaged('the dump is empty');
  if (!hasEnded) throw atLine(last, damaged('the dump is cut off after this line, since its end line is missing'));
}

function parse(text: string, isFirst: boolean, isTerminated: boolean): Line {
  const value = parseObject(text);
  if (!value && !isTerminated && (!isFirst || text.startsWith('{"kind":"ringdex-dump"')))
    throw damaged('the dump is cut off in this line');
  if (isFirst && value?.kind !== 'ringdex-dump') throw damaged(NOT_A_DUMP);
  if (!value) throw damaged('it is damaged, and is not a JSON object');
  if (isFirst && typeof value.version === 'number' && value.version > DUMP_VERSION) {
    const message = `the dump is of version ${value.version}, and this release reads up to ${DUMP_VERSION}: upgrade ringdex`;
    throw new RingdexError('UNSUPPORTED', message);
  }
  const { crc, ...line } = value;
  if (crc !== undefined) {
    const [, written = ''] = CHECKSUM.exec(text.slice(-CHECKSUM_CHARS)) ?? [];
    if (Number.parseInt(written, 16) !== crc32(text.slice(0, -CHECKSUM_CHARS)))
      throw damaged('it is damaged, since it does not match its crc; if you edited it on purpose, remove that field');
  }
  // An export escapes this character, so here it stands for bytes that could not be decoded.
  if (text.includes('\ufffd')) throw damaged('it is not UTF-8');
  return checkLine(line);
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

interface TextLine {
  readonly number: number;
  readonly text: string;
  readonly isTerminated: boolean;
}

async function* split(input: AsyncIterable<Uint8Array>): AsyncGenerator<TextLine, void> {
  let [number, pending] = [1, ''];
  for await (const chunk of decode(input)) {
    for (const [at, part] of chunk.split('\n').entries()) {
      if (at > 0) {
        yield { number: number++, text: pending.trim(), isTerminated: true };
        pending = '';
      }
      if (pending.length + part.length > (number === 1 ? HEADER_CHARS_MAX : constants.MAX_STRING_LENGTH))
        throw atLine(number, damaged(number === 1 ? NOT_A_DUMP : 'it is longer than any line that an export writes'));
      pending += part;
    }
  }
  yield { number, text: pending.trim(), isTerminated: false };
}

/** Windows PowerShell saves a command's output as UTF-16, with a byte order mark. The decoder drops the mark. */
async function* decode(input: AsyncIterable<Uint8Array>): AsyncGenerator<string, void> {
  let decoder: TextDecoder | undefined;
  for await (const chunk of input) {
    if (chunk.length === 0) continue;
    // No UTF-8 text has the byte with which this mark begins.
    decoder ??= new TextDecoder(chunk[0] === 0xff ? 'utf-16le' : 'utf-8');
    yield decoder.decode(chunk, { stream: true });
  }
  if (decoder) yield decoder.decode();
}
