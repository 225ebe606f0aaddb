// Splits delimited text into records of cells, each with the line on which it starts.
import { CsvError, type Options, Parser } from 'csv-parse';
import { limits } from '../util/limits.js';
import type { Quote, Row } from './types.js';

export interface Dialect {
  readonly delimiter: string;
  /** Whether spaces around cells are padding, as in `a, b, c`. */
  readonly trim: boolean;
  readonly quote?: Quote | undefined;
}

const LINE_END = /\r\n?|\n/g;

export function isBlank(cell: string): boolean {
  return cell.trim() === '';
}

/** Starts at `firstLine`. A quote that is never closed makes one bad row of the rest of the text. */
export async function* readRecords(
  text: Iterable<string> | AsyncIterable<string>,
  dialect: Dialect,
  firstLine = 1,
): AsyncGenerator<Row<string[]>[]> {
  const rows: Row<string[]>[] = [];
  // The parser's own count of lines takes a CRLF within quotes for two.
  let line = firstLine;
  const onRecord = ({ record, raw }: { record: string[]; raw: string }): null => {
    const start = line++;
    for (const cell of record) line += cell.match(LINE_END)?.length ?? 0;
    const problem = quotingProblem(record, raw, dialect, line - 1);
    rows.push(
      problem ? { line: start, problem } : { line: start, data: record.map((cell) => cell.replace(LINE_END, '\n')) },
    );
    return null;
  };
  const parser = new Parser({
    ...dialect,
    quote: dialect.quote !== 'none',
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    max_record_size: limits.valueBytesMax,
    raw: true,
    on_record: onRecord as unknown as NonNullable<Options['on_record']>,
  });
  // Each error also reaches the callback of a write, or of the end.
  parser.on('error', () => {});
  let error: Error | null | undefined;
  for await (const piece of fromLine(text, firstLine)) {
    error = await new Promise((resolve) => parser.write(piece, resolve));
    yield rows.splice(0);
    if (error) break;
  }
  error ??= await new Promise<Error | undefined>((resolve) => parser.end(resolve));
  if (error) {
    const isLong = error instanceof CsvError && error.code === 'CSV_MAX_RECORD_SIZE';
    const cause = isLong
      ? `the row is over ${limits.valueBytesMax} bytes`
      : 'a quote is not closed where its cell ends';
    rows.push({ line, problem: `${cause}, so the rest of the file cannot be read (see --quote)` });
  }
  yield rows;
}

/** Says why the parser's reading of a record's quotes may not be what the file's author meant. */
function quotingProblem(
  cells: readonly string[],
  raw: string,
  { delimiter, quote }: Dialect,
  lastLine: number,
): string | undefined {
  const isEnclosed = (cell: string): boolean => raw.includes(`"${cell.replaceAll('"', '""')}"`);
  for (const cell of cells) {
    if (!/[\r\n]/.test(cell)) {
      if (cell.startsWith('"') && !isEnclosed(cell) && !raw.includes(cell))
        return 'text follows the closing quote of a cell (see --quote)';
    } else if (!isEnclosed(cell)) return `a quote is not closed, so the row runs on to line ${lastLine} (see --quote)`;
    // Many files with tabs have no quoting, and then two stray quotes would make one cell of the rows between them.
    else if (!quote && delimiter === '\t' && cell.includes('\t'))
      return `quotes enclose tabs and the lines up to ${lastLine}: give --quote double if that is one cell, or --quote none`;
  }
  return undefined;
}

async function* fromLine(text: Iterable<string> | AsyncIterable<string>, first: number): AsyncGenerator<string> {
  let line = 1;
  let rest = '';
  for await (const piece of text) {
    rest += piece;
    for (; line < first; line += 1) {
      // A CR at the end of a piece may be half of a CRLF.
      const end = /\r\n|\n|\r(?!$)/.exec(rest);
      if (!end) break;
      rest = rest.slice(end.index + end[0].length);
    }
    if (line < first) rest = rest.slice(-1);
    else {
      if (rest) yield rest;
      rest = '';
    }
  }
}
