import { RingdexError } from '../util/errors.js';

export type Format = 'csv' | 'tsv' | 'json' | 'jsonl';
export type Quote = 'double' | 'none';
export type DecimalMark = 'point' | 'comma';

/** How to read a file. Each option is the flag of the same name, and messages call it by that flag. */
export interface ReadOptions {
  readonly key?: string | undefined;
  readonly keyPrefix?: string | undefined;
  readonly format?: Format | undefined;
  readonly encoding?: string | undefined;
  readonly delimiter?: string | undefined;
  readonly quote?: Quote | undefined;
  readonly headerLine?: number | undefined;
  readonly columns?: readonly string[] | undefined;
  readonly text?: readonly string[] | undefined;
  readonly null?: readonly string[] | undefined;
  readonly decimal?: DecimalMark | undefined;
  readonly rows?: string | undefined;
  readonly bigNumbers?: 'text' | 'round' | undefined;
}

/** A file's text in pieces. Each call starts again from the beginning. */
export type Text = () => AsyncIterable<string>;

export type Fields = Record<string, unknown>;

export interface BadRow {
  /** The line on which the row starts, counting from 1. */
  readonly line: number;
  readonly problem: string;
}

export type Row<Data> = BadRow | { readonly line: number; readonly data: Data; readonly problem?: undefined };

/** One format's view of a file. Every row is shown to `observe`, and `settle` is called, before any call of `valueOf`. */
export interface Reader<Data> {
  batches(): AsyncIterable<Row<Data>[]>;
  /** The field that `--key` names. */
  keyOf(data: Data): unknown;
  observe(data: Data, line: number): void;
  /** Returns what the user should know about how the file is read. */
  settle(): string[];
  valueOf(data: Data): Fields;
}

/** The file cannot be read as it is, or not without a flag. */
export function unreadable(message: string): RingdexError {
  return new RingdexError('ENCODING', message);
}
