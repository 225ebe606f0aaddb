// Lays rows out in columns, a block at a time, so that a table of any length takes bounded memory.
import stringWidth from 'string-width';
import { printable } from './terminal.js';
import { textOf } from './values.js';

/** Each column's heading and its cell, which is JSON data or `JsonText`. An undefined cell is left empty. */
export type TableRow = Iterable<readonly [heading: string, cell: unknown]>;

export interface TableOptions {
  /** The terminal's width, to which cells are cut. Without it, nothing is cut. */
  readonly width?: number | undefined;
  /** Called when a cell is cut short or a column is left out. */
  readonly onCut?: () => void;
}

const BLOCK_ROWS = 500;
const BLOCK_CHARS = 1 << 20;
const GAP = 2;
/** A column is cut no narrower than this. If that is not enough, the last columns are left out. */
const CUT_WIDTH_MIN = 10;
/** Where nothing is cut, a longer cell pushes the rest of its own row aside, and pads no other row. */
const PAD_WIDTH_MAX = 60;
/** A block also ends at this many columns, as when each row has fields of its own. */
const COLUMNS_MAX = 200;

type Cells = ReadonlyMap<string, string>;

/** The lines of a table for standard output: fitted to it if it is a terminal, and otherwise whole. */
export async function* outputTable(rows: Iterable<TableRow> | AsyncIterable<TableRow>): AsyncGenerator<string, void> {
  const width = process.stdout.isTTY ? process.stdout.columns || undefined : undefined;
  let isCut = false;
  yield* tableLines(rows, { width, onCut: () => (isCut = true) });
  if (isCut) yield '(cut; --json shows all)';
}

/** The heading comes again only where a block needs other columns, or on a terminal other widths. */
export async function* tableLines(
  rows: Iterable<TableRow> | AsyncIterable<TableRow>,
  { width, onCut }: TableOptions = {},
): AsyncGenerator<string, void> {
  let wanted = new Map<string, number>();
  let lastHeading: string | undefined;
  for await (const block of blocksOf(rows)) {
    const measured = measure(block, width ?? PAD_WIDTH_MAX);
    const hasSameColumns = [...measured.keys()].every((name) => wanted.has(name));
    if (!hasSameColumns) wanted = measured;
    else if (width) for (const [name, size] of measured) wanted.set(name, Math.max(size, wanted.get(name)!));
    const columns = width ? fit(wanted, width) : wanted;
    if (columns.size < wanted.size) onCut?.();
    const line = (cellOf: (name: string) => string): string => {
      const cells = Array.from(columns, ([name, size]) => {
        const cell = cellOf(name);
        const shown = width ? cut(cell, size) : cell;
        if (shown !== cell) onCut?.();
        return shown + ' '.repeat(Math.max(size - widthOf(shown, size), 0));
      });
      return cells.join(' '.repeat(GAP)).trimEnd();
    };
    const heading = line((name) => name);
    if (heading !== lastHeading) yield* lastHeading === undefined ? [heading] : ['', heading];
    lastHeading = heading;
    for (const cells of block) yield line((name) => cells.get(name) ?? '');
  }
}

/** If the rows fail, those that came before are still given. */
async function* blocksOf(rows: Iterable<TableRow> | AsyncIterable<TableRow>): AsyncGenerator<Cells[], void> {
  let block: Cells[] = [];
  let chars = 0;
  const names = new Set<string>();
  try {
    for await (const row of rows) {
      const cells = new Map<string, string>();
      for (const [heading, cell] of row) if (cell !== undefined) cells.set(headingText(heading), cellText(cell));
      for (const [name, text] of cells) {
        names.add(name);
        chars += name.length + text.length;
      }
      if (block.push(cells) < BLOCK_ROWS && chars < BLOCK_CHARS && names.size < COLUMNS_MAX) continue;
      yield block;
      [block, chars] = [[], 0];
      names.clear();
    }
  } catch (error) {
    if (block.length > 0) yield block;
    throw error;
  }
  if (block.length > 0) yield block;
}

/** Text that is empty, has space at an end or has an escape. Only quotes show it for what it is. */
const UNCLEAR = /^$|^[\s"]|\s$|[\\\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/u;
const LIKE_JSON = /^([[{]|(true|false|null|-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?)$)/;

/** Text goes without quotes, unless it could then be taken for something else. Anything else is JSON. */
function cellText(cell: unknown): string {
  return typeof cell === 'string' && !UNCLEAR.test(cell) && !LIKE_JSON.test(cell) ? cell : printable(textOf(cell));
}

function headingText(heading: string): string {
  return UNCLEAR.test(heading) ? printable(JSON.stringify(heading)) : heading;
}

/** How many columns of a terminal the text takes. Past `most`, the answer is only known to be more than that. */
function widthOf(text: string, most: number): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  // Measuring is slow, and no ordinary character takes this many code units.
  return text.length > 16 * (most + 1) ? most + 1 : stringWidth(text);
}

function measure(block: readonly Cells[], most: number): Map<string, number> {
  const widths = new Map<string, number>();
  for (const cells of block) {
    for (const [name, text] of cells)
      widths.set(name, Math.min(most, Math.max(widths.get(name) ?? widthOf(name, most), widthOf(text, most))));
  }
  return widths;
}

/** Narrows the widest columns first. */
function fit(wanted: ReadonlyMap<string, number>, width: number): Map<string, number> {
  const columns: [name: string, size: number][] = [];
  const totalAt = (most: number): number => columns.reduce((sum, [, size]) => sum + Math.min(size, most) + GAP, -GAP);
  for (const column of wanted) {
    if (columns.push(column) === 1 || totalAt(CUT_WIDTH_MIN) <= width) continue;
    columns.pop();
    break;
  }
  let most = width;
  while (totalAt(most) > width) most -= 1;
  return new Map(columns.map(([name, size]) => [name, Math.min(size, most)]));
}

const characters = new Intl.Segmenter();

function cut(text: string, size: number): string {
  if (widthOf(text, size) <= size) return text;
  let kept = '';
  let used = 0;
  for (const { segment } of characters.segment(text.slice(0, 16 * size))) {
    used += widthOf(segment, size);
    if (used >= size) break;
    kept += segment;
  }
  return `${kept}…`;
}
