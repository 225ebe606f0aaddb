// Chooses the reader for a file.
import { extname } from 'node:path';
import { invalidArgument } from '../util/errors.js';
import { jsonReader } from './json.js';
import { findLayout } from './layout.js';
import { ENCODING_ADVICE, sampleOf } from './source.js';
import { TableReader } from './table.js';
import { type Format, type Reader, type ReadOptions, type Text, unreadable } from './types.js';

const TABLE_FLAGS = {
  delimiter: '--delimiter',
  quote: '--quote',
  headerLine: '--header-line',
  columns: '--columns',
  text: '--text',
  null: '--null',
  decimal: '--decimal',
};
const JSON_FLAGS = { rows: '--rows', bigNumbers: '--big-numbers' };

export async function readerFor(file: string, text: Text, options: ReadOptions): Promise<Reader<unknown>> {
  const sample = await sampleOf(text);
  if (sample.trim() === '') throw unreadable('the file is empty');
  if (/^[^\n]*\0/.test(sample))
    throw unreadable(`the first line has a NUL character: if the file is text, ${ENCODING_ADVICE}`);
  if (sample.startsWith('{"kind":"ringdex-dump"')) throw unreadable('the file is a dump: use ringdex restore');
  const format = options.format ?? formatOf(file, sample.trimStart(), options);
  const isJson = format === 'json' || format === 'jsonl';
  for (const [name, flag] of Object.entries(isJson ? TABLE_FLAGS : JSON_FLAGS)) {
    if (options[name as keyof ReadOptions] !== undefined)
      throw invalidArgument(`${flag} does not apply to a file that is read as ${format} (see --format)`);
  }
  if (isJson) return jsonReader(text, options.rows === undefined ? format : 'json', options);
  return new TableReader(text, await findLayout(sample, format === 'tsv' ? '\t' : undefined, options), options);
}

/** Names are often wrong about which kind of JSON or which delimiter a file has, so its text settles those. */
function formatOf(file: string, start: string, options: ReadOptions): Format {
  const extension = extname(file).slice(1).toLowerCase();
  if (extension === 'csv' || extension === 'tsv') return extension;
  if (/^\[\s*[{\]]|^\{[ \t]*\r?\n/.test(start)) return 'json';
  if (extension === 'jsonl' || extension === 'ndjson' || /^\{[^\n]*\}[ \t\r]*\n\s*\{/.test(start)) return 'jsonl';
  return extension === 'json' || options.rows !== undefined || /^\{|^\[\s*["[\d]/.test(start) ? 'json' : 'csv';
}
