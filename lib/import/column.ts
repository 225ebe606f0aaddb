// Decides the type of a table's column from all of its cells.
import { show } from '../util/errors.js';
import { numberIn } from './numbers.js';
import { type DecimalMark, type ReadOptions, unreadable } from './types.js';

const BOOLEAN = /^(?:true|false)$/i;
const CODE = /^\+?\d+$/;
const AMOUNT = /^-?\p{Sc} ?-?[\d.,]+$|^-?[\d.,]+\s?[\p{Sc}%]$/u;

interface Example {
  readonly cell: string;
  readonly line: number;
}

export class Column {
  readonly #nulls: ReadonlySet<string>;
  readonly #givenMark: DecimalMark | undefined;
  readonly #isText: boolean;
  #type: 'text' | 'boolean' | DecimalMark = 'text';
  #filled = 0;
  #booleans = 0;
  #numbers = 0;
  /** The cells that are numbers but for a currency or percent sign. */
  #amounts = 0;
  /** For each decimal mark, the first cell that is no number with it. */
  readonly #misfit: Partial<Record<DecimalMark, Example>> = {};
  /** The first cell that is a different number with each mark, as `1,234` is. */
  #twoWays: Example | undefined;
  #withComma: Example | undefined;
  #withSpace: Example | undefined;
  /** The cell with the most decimals that ends in a zero, and the fewest decimals that any cell has. */
  #padded: (Example & { readonly decimals: number }) | undefined;
  #decimalsMin = Infinity;

  constructor(
    readonly name: string,
    private readonly delimiter: string,
    options: ReadOptions,
  ) {
    this.#nulls = new Set(options.null);
    this.#givenMark = options.decimal;
    this.#isText = options.text?.includes(name) ?? false;
  }

  observe(padded: string, line: number): void {
    const cell = padded.trim();
    if (this.#isText || cell === '' || this.#nulls.has(cell)) return;
    this.#filled += 1;
    if (BOOLEAN.test(cell)) this.#booleans += 1;
    if (AMOUNT.test(cell)) this.#amounts += 1;
    const point = numberIn(cell, 'point');
    const comma = numberIn(cell, 'comma');
    if (point === undefined) this.#misfit.point ??= { cell, line };
    if (comma === undefined) this.#misfit.comma ??= { cell, line };
    if (point === undefined && comma === undefined) return;
    this.#numbers += 1;
    if (point !== undefined && comma !== undefined && point !== comma) this.#twoWays ??= { cell, line };
    if (cell.includes(',')) this.#withComma ??= { cell, line };
    if (cell.includes(' ')) this.#withSpace ??= { cell, line };
    const decimals =
      (this.delimiter === ',' ? /^-?\d+\.(\d+)$/ : /^-?\d+[.,](\d+)$/).exec(cell)?.[1]!.length ?? Infinity;
    this.#decimalsMin = Math.min(this.#decimalsMin, decimals);
    // The last three digits of `1,200` may be a group.
    const mayBeGroup = decimals === 3 && point !== undefined && comma !== undefined;
    if (
      decimals < Infinity &&
      !(mayBeGroup && this.delimiter !== ',') &&
      decimals > (this.#padded?.decimals ?? 0) &&
      cell.endsWith('0')
    )
      this.#padded = { cell, line, decimals };
  }

  /** The decimal mark that this column's cells prove, if they prove one. */
  get provenMark(): DecimalMark | undefined {
    const { point, comma } = this.#misfit;
    if (comma && !point) return 'point';
    // Without a comma the cells may be addresses such as 192.168.100.200, and between commas `1,2` may be a list.
    return point && !comma && this.#withComma && this.delimiter !== ',' ? 'comma' : undefined;
  }

  /** Fixes the type, given the mark that the other columns prove. Returns a note if the user may expect another type. */
  settle(fileMark: DecimalMark | undefined): string | undefined {
    if (this.#filled === 0) return undefined;
    if (this.#booleans === this.#filled) {
      this.#type = 'boolean';
      return undefined;
    }
    const mark = this.#givenMark ?? this.provenMark ?? this.#likelyMark(fileMark);
    // Digits in groups with spaces between are as often a telephone number as an amount.
    const obstacle = this.#misfit[mark] ?? (this.#givenMark ? undefined : (this.#withSpace ?? this.#significantZero));
    if (!obstacle) this.#type = mark;
    // Whole numbers with commas between, such as a colour's `255,128,100`, may be lists.
    if (!obstacle && mark === 'point' && !this.#givenMark && this.#withComma && !this.#withComma.cell.includes('.')) {
      const { cell, line } = this.#withComma;
      return `the column ${show(this.name)} is read as numbers, so ${show(cell)} on line ${line} is ${numberIn(cell, mark)} (see --text)`;
    }
    // Nobody is surprised that postal codes and long ids stay text.
    if (!obstacle || CODE.test(obstacle.cell) || (this.#numbers + this.#amounts) * 2 < this.#filled) return undefined;
    const flags = this.#numbers === this.#filled ? '--decimal and --text' : '--null and --text';
    return `the column ${show(this.name)} stays text, since line ${obstacle.line} has ${show(obstacle.cell)} (see ${flags})`;
  }

  valueOf(padded: string): string | number | boolean | null {
    const cell = padded.trim();
    if (this.#isText) return padded;
    if (this.#nulls.has(cell)) return null;
    if (this.#type === 'text') return padded;
    if (cell === '') return null;
    return this.#type === 'boolean' ? cell.toLowerCase() === 'true' : (numberIn(cell, this.#type) ?? padded);
  }

  /** Prices pad every cell alike. Beside `1.9`, the zero of `1.10` is no padding, and a number would lose it. */
  get #significantZero(): Example | undefined {
    return this.#padded && this.#padded.decimals > this.#decimalsMin ? this.#padded : undefined;
  }

  #likelyMark(fileMark: DecimalMark | undefined): DecimalMark {
    if (fileMark === 'comma' && !this.#misfit.comma) return 'comma';
    if (this.#misfit.point || this.#misfit.comma || !this.#twoWays) return 'point';
    if (fileMark) return fileMark;
    // Spreadsheets write semicolons where the comma is the decimal mark, so only there is `1.234` in doubt.
    if (!this.#withComma && this.delimiter !== ';') return 'point';
    const { cell, line } = this.#twoWays;
    throw unreadable(
      `line ${line}: ${show(cell)} in the column ${show(this.name)} may be ${numberIn(cell, 'point')} or ${numberIn(cell, 'comma')}: give --decimal point, --decimal comma or --text ${show(this.name)}`,
    );
  }
}
