// Reads a file twice: once to check every row and settle the types, and once to give the objects.
import { join } from 'node:path';
import { show } from '../util/errors.js';
import { limits } from '../util/limits.js';
import { readerFor } from './format.js';
import { KeyLedger, type KeyUse } from './key-ledger.js';
import { openText } from './source.js';
import type { BadRow, Fields, Reader, ReadOptions, Row } from './types.js';

export interface Item {
  readonly key: string;
  readonly value: Fields;
  readonly line: number;
}

export interface CheckedFile {
  readonly goodRows: number;
  readonly badRows: number;
  /** What the user should know about how the file was read. */
  readonly notes: readonly string[];
  /** The good rows, in order. */
  batches(): AsyncIterable<Item[]>;
}

export interface CheckOptions extends ReadOptions {
  /** An empty, private directory, which the caller removes afterwards. */
  readonly scratch: string;
  readonly onBadRow: (row: BadRow) => void;
  readonly onProgress?: ((rows: number) => void) | undefined;
}

type KeyedRow = BadRow | (KeyUse & { readonly data: unknown; readonly problem?: undefined });

export async function withCheckedFile<Result>(
  file: string,
  options: CheckOptions,
  use: (checked: CheckedFile) => Promise<Result>,
): Promise<Result> {
  const reader = await readerFor(file, await openText(file, options.scratch, options.encoding), options);
  const ledger = options.key === undefined ? undefined : await KeyLedger.open(join(options.scratch, 'keys'));
  try {
    let [goodRows, badRows] = [0, 0];
    for await (const rows of keyedRows(reader, options, ledger)) {
      for (const row of rows) {
        if (row.problem === undefined) {
          goodRows += 1;
          reader.observe(row.data, row.line);
        } else {
          badRows += 1;
          options.onBadRow(row);
        }
      }
      options.onProgress?.(goodRows + badRows);
    }
    // Without a bad row there is no repeated key to look for again.
    if (badRows === 0) await ledger?.close();
    const batches = async function* (): AsyncGenerator<Item[]> {
      for await (const rows of keyedRows(reader, options, badRows > 0 ? ledger : undefined)) {
        yield rows.flatMap((row) =>
          row.problem === undefined ? { key: row.key, value: reader.valueOf(row.data), line: row.line } : [],
        );
      }
    };
    return await use({ goodRows, badRows, notes: reader.settle(), batches });
  } finally {
    await ledger?.close();
  }
}

async function* keyedRows(
  reader: Reader<unknown>,
  options: ReadOptions,
  ledger: KeyLedger | undefined,
): AsyncGenerator<KeyedRow[]> {
  let count = 0;
  for await (const batch of reader.batches()) {
    const rows = batch.map((row) => withKey(row, ++count, reader, options));
    const repeats = await ledger?.repeatsAmong(rows.filter((row) => row.problem === undefined));
    yield rows.map((row) => {
      if (row.problem !== undefined || !repeats?.has(row.row)) return row;
      return { line: row.line, problem: `the key ${show(row.key)} was already used on line ${repeats.get(row.row)}` };
    });
  }
}

function withKey(row: Row<unknown>, number: number, reader: Reader<unknown>, options: ReadOptions): KeyedRow {
  if (row.problem !== undefined) return row;
  const { line, data } = row;
  const field = options.key === undefined ? number : reader.keyOf(data);
  const bad = (what: string): BadRow => ({ line, problem: `the key field ${show(options.key)} ${what}` });
  if (field === undefined) return bad('is missing');
  if (field === '') return bad('is empty');
  if (typeof field !== 'string' && typeof field !== 'number') return bad(`is ${show(field)}, and not text or a number`);
  const key = `${options.keyPrefix ?? ''}${field}`;
  if (/\p{Surrogate}/u.test(key)) return bad('has half of a surrogate pair');
  if (Buffer.byteLength(key) > limits.keyBytesMax) return bad(`is over the limit of ${limits.keyBytesMax} bytes`);
  return { key, row: number, line, data };
}
