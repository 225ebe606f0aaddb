// Reads CSV and TSV as objects.
import { invalidArgument, show } from '../util/errors.js';
import { Column } from './column.js';
import type { Layout } from './layout.js';
import { isBlank, readRecords } from './records.js';
import type { Fields, Reader, ReadOptions, Row, Text } from './types.js';

const TOTAL = /^\s*(?:grand |sub)?(?:totals?|sum):?\s*$/i;

export class TableReader implements Reader<string[]> {
  readonly #columns: readonly Column[];
  readonly #keyAt: number;
  #last: { readonly cells: string[]; readonly line: number } | undefined;

  constructor(
    private readonly text: Text,
    private readonly layout: Layout,
    private readonly options: ReadOptions,
  ) {
    this.#columns = layout.names.map((name, at) => {
      let unused = `column${at + 1}`;
      while (layout.names.includes(unused)) unused += '_';
      return new Column(name || unused, layout.delimiter, options);
    });
    this.#keyAt = options.key === undefined ? -1 : this.#positionOf(options.key, '--key');
    for (const name of options.text ?? []) this.#positionOf(name, '--text');
  }

  async *batches(): AsyncGenerator<Row<string[]>[]> {
    const { delimiter, trim, firstLine } = this.layout;
    let isHeaderNext = !this.options.columns || this.options.headerLine !== undefined;
    for await (const batch of readRecords(this.text(), { delimiter, trim, quote: this.options.quote }, firstLine)) {
      const rows = batch.filter((row) => row.problem !== undefined || !row.data.every(isBlank));
      if (isHeaderNext && rows.shift()) isHeaderNext = false;
      yield rows.map((row) => this.#checked(row));
    }
  }

  keyOf(cells: string[]): string {
    return cells[this.#keyAt]!.trim();
  }

  observe(cells: string[], line: number): void {
    this.#last = { cells, line };
    this.#columns.forEach((column, at) => column.observe(cells[at]!, line));
  }

  settle(): string[] {
    const marks = new Set(this.#columns.flatMap(({ provenMark }) => provenMark ?? []));
    const [mark] = marks.size === 1 ? marks : [];
    const notes = [...this.layout.notes, ...this.#columns.flatMap((column) => column.settle(mark) ?? [])];
    const dotted = this.layout.names.find((name) => name.includes('.'));
    if (dotted)
      notes.push(
        `a dot in a path means a nested field, so queries write the column ${show(dotted)} as ${show(dotted.replaceAll('.', '\\.'))}`,
      );
    if (this.#last && TOTAL.test(this.#last.cells.find((cell) => !isBlank(cell))!))
      notes.push(`line ${this.#last.line} looks like a total, and is imported as a row like the others`);
    return notes;
  }

  valueOf(cells: string[]): Fields {
    const entries: [string, unknown][] = [];
    this.#columns.forEach((column, at) => {
      if (this.layout.names[at] || !isBlank(cells[at]!)) entries.push([column.name, column.valueOf(cells[at]!)]);
    });
    // Unlike assignment, this makes an ordinary field of `__proto__`.
    return Object.fromEntries(entries);
  }

  #checked(row: Row<string[]>): Row<string[]> {
    if (row.problem !== undefined) return row;
    const { line, data } = row;
    const { length } = this.#columns;
    if (data.length >= length && data.slice(length).every(isBlank)) {
      const isHeader = length > 1 && this.layout.names.every((name, at) => name === data[at]!.trim());
      return isHeader ? { line, problem: 'the row repeats the header' } : row;
    }
    const cells = data.length === 1 ? '1 cell' : `${data.length} cells`;
    const header = this.options.columns ? '--columns' : `the header on line ${this.layout.firstLine}`;
    return { line, problem: `the row has ${cells}, and ${header} names ${length} (see --delimiter and --header-line)` };
  }

  #positionOf(name: string, flag: string): number {
    const names = this.#columns.map((column) => column.name);
    if (names.includes(name)) return names.indexOf(name);
    const listed = names.slice(0, 30).map(show).join(', ');
    throw invalidArgument(
      `${flag} ${show(name)} is not a column: line ${this.layout.firstLine} gives ${listed} (see --delimiter and --header-line)`,
    );
  }
}
