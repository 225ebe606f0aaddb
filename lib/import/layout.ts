// Finds a table's delimiter and header from the start of its text.
import { show } from '../util/errors.js';
import { type Dialect, isBlank, readRecords } from './records.js';
import { type ReadOptions, unreadable } from './types.js';

export interface Layout extends Dialect {
  /** The columns up to the last that has a name. One without a name is the empty string. */
  readonly names: readonly string[];
  /** The line on which the table starts, with its header unless `--columns` stands in for that. */
  readonly firstLine: number;
  readonly notes: readonly string[];
}

interface SampleRow {
  readonly line: number;
  /** Without the empty ones at the end. */
  readonly cells: readonly string[];
  readonly width: number;
  readonly followsBlank: boolean;
}

interface Candidate {
  readonly delimiter: string;
  readonly rows: readonly SampleRow[];
  readonly header: SampleRow;
  /** The share of the sample's rows that fit the header, or 0 if the delimiter does not split it. */
  readonly fit: number;
}

const DELIMITERS = [',', '\t', ';', '|'];
const SAMPLE_ROWS = 100;
const NUMBER = /^-?\d+(?:[.,]\d+)?$/;
const YEAR = /^(?:1[89]|2[01])\d\d$/;

/** `usual` is the delimiter that the format suggests, which wins where another fits as well. */
export async function findLayout(sample: string, usual: string | undefined, options: ReadOptions): Promise<Layout> {
  const declared = /^"?sep=(.)"?[,;\t]*[\r\n]/i.exec(sample)?.[1];
  const given = options.delimiter ?? declared;
  const start = options.headerLine ?? (declared ? 2 : 1);
  const { quote } = options;
  const candidates: Candidate[] = [];
  for (const delimiter of given ? [given] : DELIMITERS) {
    const rows = await sampleRows(sample, { delimiter, trim: false, quote }, start);
    const header = options.headerLine || options.columns ? rows[0] : headerAmong(rows);
    if (header) candidates.push({ delimiter, rows, header, fit: fitOf(header, rows) });
  }
  if (candidates.length === 0)
    throw unreadable(`there is no header from line ${start} on, or a quote in it is not closed`);
  const { delimiter, rows, header } = bestOf(candidates, usual);
  if (options.columns) return { delimiter, trim: false, names: options.columns, firstLine: start, notes: [] };

  const trim = header.cells.length > 1 && header.cells.slice(1).every((cell) => cell.startsWith(' '));
  const above = header.followsBlank ? undefined : rows[rows.indexOf(header) - 1];
  // A first name may start with `# `, as `# of units` does, and one column may hold text such as `Smith, John`.
  if (above && (above.cells.length === 1 ? trim : above.cells.length === header.cells.length))
    throw unreadable(
      `the header may be line ${above.line} or line ${header.line}: give --header-line, and perhaps --delimiter`,
    );
  const [{ cells } = header] = trim ? await sampleRows(sample, { delimiter, trim, quote }, header.line) : [];
  const names = cells.map((cell) => cell.trim());
  checkNames(names, header.line, options);
  const title = `the header is taken to be line ${header.line}, and the text above it is left out (--header-line chooses another)`;
  return { delimiter, trim, names, firstLine: header.line, notes: header === rows[0] ? [] : [title] };
}

async function sampleRows(sample: string, dialect: Dialect, start: number): Promise<SampleRow[]> {
  const rows: SampleRow[] = [];
  let followsBlank = false;
  for await (const batch of readRecords(sample.match(/[^]{1,4096}/gu) ?? [], dialect, start)) {
    for (const row of batch) {
      if (row.problem !== undefined) {
        if (rows.length === 0) return rows;
        continue;
      }
      const cells = row.data.slice(0, row.data.findLastIndex((cell) => !isBlank(cell)) + 1);
      if (cells.length > 0) rows.push({ line: row.line, cells, width: row.data.length, followsBlank });
      followsBlank = cells.length === 0;
      if (rows.length === SAMPLE_ROWS) return rows;
    }
  }
  return rows;
}

/**
 * The header is the first row, unless what comes first is plainly a title: lines of one cell or comments,
 * or a block that is narrower than the table and is set apart from it by an empty row.
 */
function headerAmong(rows: readonly SampleRow[]): SampleRow | undefined {
  const isWide = ({ cells }: SampleRow): boolean => cells.length > 1;
  const first = rows.findIndex((row) => isWide(row) && !row.cells[0]!.startsWith('# '));
  if (first < 0) return rows[0];
  const rest = rows.slice(first);
  // A stray delimiter in a table of one column does not make a header of its row.
  if (first > 0 && (rest.length === 1 || rest.filter(({ width }) => width > 1).length * 2 <= rest.length))
    return rows[0];
  const gap = rest.findIndex((row, at) => at > 0 && row.followsBlank);
  const below = rest[gap];
  return below && rest.slice(0, gap).every(({ cells }) => cells.length < below.cells.length) ? below : rest[0];
}

function fitOf(header: SampleRow, rows: readonly SampleRow[]): number {
  if (header.width < 2) return 0;
  const { length } = header.cells;
  const table = rows.filter(({ line }) => line >= header.line);
  const fitting = table.filter(({ cells, width }) => width >= length && cells.length <= length);
  return fitting.length / rows.length;
}

function bestOf(candidates: readonly Candidate[], usual: string | undefined): Candidate {
  // A delimiter that splits the first two rows goes before one that needs the first to be a title.
  const early = candidates.filter(({ header, rows, fit }) => header === rows[0] && fit > 0.5 && rows[1]?.width !== 1);
  const ranked = (early.length > 0 ? early : candidates).toSorted(
    (a, b) => b.fit - a.fit || b.header.cells.length - a.header.cells.length,
  );
  const best = ranked[0]!;
  const tied = ranked.filter(({ fit, header }) => fit === best.fit && header.cells.length === best.header.cells.length);
  if (tied.length === 1 || best.fit === 0) return best;
  const suggested = tied.find(({ delimiter }) => delimiter === usual);
  if (suggested) return suggested;
  throw unreadable(
    `the delimiter may be ${tied.map(({ delimiter }) => show(delimiter)).join(' or ')}: give --delimiter`,
  );
}

function checkNames(names: readonly string[], line: number, { headerLine }: ReadOptions): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (!headerLine && NUMBER.test(name) && !YEAR.test(name))
      throw unreadable(
        `line ${line} has the number ${show(name)}, so it may not be a header: give --header-line N, or --columns a,b,c if there is none`,
      );
    if (name && seen.has(name))
      throw unreadable(
        `line ${line} names the column ${show(name)} twice: give --header-line N, with --columns a,b,c to rename the columns`,
      );
    seen.add(name);
  }
}
