// Makes a file or a pipe into text that can be read more than once.
import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { TextDecoder } from 'node:util';
import { invalidArgument, messageOf, RingdexError, show } from '../util/errors.js';
import { type Text, unreadable } from './types.js';

const CHUNK_BYTES = 32 * 1024;
const SAMPLE_CHARS = 256 * 1024;

export const ENCODING_ADVICE =
  'give its encoding, such as --encoding windows-1252 for Excel\'s "CSV" or --encoding utf-16le for its "Unicode Text", or decompress it if it is compressed';

/** `file` may be `-` for standard input. That, and any other pipe, is first copied into the directory `scratch`. */
export async function openText(file: string, scratch: string, encoding = 'utf-8'): Promise<Text> {
  decoderFor(encoding);
  const path = await rereadable(file, scratch);
  const before = await stat(path);
  return async function* () {
    const now = await stat(path);
    if (now.size !== before.size || now.mtimeMs !== before.mtimeMs)
      throw new RingdexError('IO_ERROR', `${show(file)} changed while it was being read`);
    if (before.size === 0) return;
    try {
      yield* decode(createReadStream(path, { end: before.size - 1, highWaterMark: CHUNK_BYTES }), encoding);
    } catch (error) {
      throw error instanceof RingdexError ? error : cannotRead(file, error);
    }
  };
}

/** The start of a text, which is enough to tell its format and layout. */
export async function sampleOf(text: Text): Promise<string> {
  let sample = '';
  for await (const piece of text()) {
    sample += piece;
    if (sample.length >= SAMPLE_CHARS) break;
  }
  return sample;
}

async function rereadable(file: string, scratch: string): Promise<string> {
  try {
    if (file !== '-' && (await stat(file)).isFile()) return file;
    const copy = join(scratch, 'input');
    await pipeline(file === '-' ? process.stdin : createReadStream(file), createWriteStream(copy, { mode: 0o600 }));
    return copy;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw code === 'ENOENT' || code === 'EISDIR'
      ? invalidArgument(`there is no file ${show(file)}`)
      : cannotRead(file, error);
  }
}

function cannotRead(file: string, cause: unknown): RingdexError {
  return new RingdexError('IO_ERROR', `${show(file)} cannot be read: ${messageOf(cause)}`, { cause });
}

function decoderFor(encoding: string): TextDecoder {
  try {
    return new TextDecoder(encoding, { fatal: true });
  } catch {
    throw invalidArgument(`--encoding ${show(encoding)} is not known: try utf-8, windows-1252 or utf-16le`);
  }
}

async function* decode(chunks: AsyncIterable<Uint8Array>, encoding: string): AsyncGenerator<string> {
  const decoder = decoderFor(encoding);
  const next = (chunk?: Uint8Array): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw unreadable(`the file is not valid ${decoder.encoding} text: ${ENCODING_ADVICE}`);
    }
  };
  for await (const chunk of chunks) yield next(chunk);
  yield next();
}
