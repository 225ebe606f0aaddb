// Reads JSON and JSON Lines as objects.
import { Tokenizer, TokenParser, TokenType } from '@streamparser/json';
import { ownField, stepsOf } from '../filter/path.js';
import { messageOf, RingdexError, show } from '../util/errors.js';
import { limits } from '../util/limits.js';
import { isExact } from './numbers.js';
import { type Fields, type Reader, type ReadOptions, type Row, type Text, unreadable } from './types.js';

const MAY_BE_INEXACT = /[\d.]{16}|\d[eE]/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const PARSER_DETAIL = / (?:at chunk position|in state) .*$/;
const ROWS_ADVICE = 'give --rows FIELD if the rows are an array in that field';

export function jsonReader(text: Text, format: 'json' | 'jsonl', options: ReadOptions): Reader<Fields> {
  const { key = '' } = options;
  return {
    batches: () => (format === 'json' ? readDocument(text, options) : readLines(text, options)),
    keyOf: (data) => (Object.hasOwn(data, key) ? data[key] : stepsOf(key).reduce<unknown>(ownField, data)),
    observe: () => {},
    settle: () => [],
    valueOf: (data) => data,
  };
}

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function rowOf(line: number, value: unknown, inexact: string | undefined): Row<Fields> {
  if (!isFields(value)) return { line, problem: `the row is ${show(value)}, and not an object` };
  if (inexact === undefined) return { line, data: value };
  const change = `the number ${inexact.slice(0, 60)} would become ${Number(inexact)}`;
  return { line, problem: `${change}: give --big-numbers text or --big-numbers round` };
}

/** What stands for a number that a double would change, or undefined if its row is bad. */
function standIn(literal: string, { bigNumbers }: ReadOptions): string | number | undefined {
  if (bigNumbers === 'text') return literal;
  return bigNumbers === 'round' && Number.isFinite(Number(literal)) ? Number(literal) : undefined;
}

function tooLong(line: number): RingdexError {
  return unreadable(`line ${line}: the row is over the limit of ${limits.valueBytesMax} bytes: ${ROWS_ADVICE}`);
}

async function* readLines(text: Text, options: ReadOptions): AsyncGenerator<Row<Fields>[]> {
  let line = 0;
  let rest = '';
  let endsInCr = false;
  const parse = (source: string): Row<Fields>[] => {
    line += 1;
    return source.trim() ? [parseLine(source.trim(), line, options)] : [];
  };
  for await (const piece of text()) {
    // A CRLF may be split between two pieces.
    const lines = (endsInCr ? piece.replace(/^\n/, '') : piece).split(/\r\n?|\n/);
    if (piece) endsInCr = piece.endsWith('\r');
    lines[0] = rest + lines[0]!;
    rest = lines.pop()!;
    yield lines.flatMap(parse);
    if (rest.length > limits.valueBytesMax) throw tooLong(line + 1);
  }
  yield parse(rest);
}

function parseLine(source: string, line: number, options: ReadOptions): Row<Fields> {
  let value: unknown;
  try {
    value = JSON.parse(source);
  } catch (error) {
    return { line, problem: `the line is not JSON: ${messageOf(error)}` };
  }
  if (!MAY_BE_INEXACT.test(source)) return rowOf(line, value, undefined);
  // On Node 20, `JSON.parse` does not show a reviver how a number was written.
  let inexact: string | undefined;
  const mended = source.replace(STRING_OR_NUMBER, (token) => {
    if (token.startsWith('"') || isExact(token)) return token;
    const other = standIn(token, options);
    if (other === undefined) inexact ??= token;
    return JSON.stringify(other ?? null);
  });
  return rowOf(line, mended === source ? value : JSON.parse(mended), inexact);
}

/** The rows are the items of an array, or objects that follow one another, as `jq` prints them. */
async function* readDocument(text: Text, options: ReadOptions): AsyncGenerator<Row<Fields>[]> {
  const rows: Row<Fields>[] = [];
  let [line, rowLine, rowChars, depth, rowDepth, count] = [1, 1, 0, 0, 0, 0];
  let inexact: string | undefined;
  let lone: unknown;
  let parser: TokenParser | undefined;

  const parserFor = (isArray: boolean): TokenParser => {
    const field = options.rows === '.' ? undefined : options.rows;
    const steps = field === undefined ? (isArray ? ['*'] : []) : [...field.split('.'), '*'];
    rowDepth = steps.length;
    const made = new TokenParser({ paths: [['$', ...steps].join('.')], keepStack: false, separator: '' });
    made.onValue = ({ value, key }) => {
      if (rowDepth > 0 && typeof key !== 'number') throw unreadable(`--rows ${show(field)} is not an array`);
      rows.push(rowOf(rowLine, value, inexact));
      lone = count++ === 0 && rowDepth === 0 ? value : undefined;
      rowChars = 0;
    };
    return made;
  };
  const tokenizer = new (class extends Tokenizer {
    protected override parseNumber(literal: string): number {
      if (isExact(literal)) return Number(literal);
      const other = standIn(literal, options);
      if (other === undefined) inexact ??= literal;
      // The parser passes a number's value on without looking at it, so it may be text.
      return (other ?? 0) as number;
    }
  })();
  // The tokenizer's own decoder would drop a U+FEFF from the start of each piece of a string.
  Object.assign(Reflect.get(tokenizer, 'bufferedString') as object, {
    decoder: new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }),
  });
  tokenizer.onToken = (info) => {
    const { token } = info;
    parser ??= parserFor(token === TokenType.LEFT_BRACKET);
    if (depth <= rowDepth) [rowLine, inexact] = [line, undefined];
    if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) depth += 1;
    if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) depth -= 1;
    parser.write(info);
  };
  const attempt = (step: () => void): void => {
    try {
      step();
    } catch (error) {
      if (error instanceof RingdexError) throw error;
      throw unreadable(
        `line ${line}: the file is not JSON: ${messageOf(error).replace(PARSER_DETAIL, '').slice(0, 200)} (see --format)`,
      );
    }
  };

  for await (const piece of text()) {
    // The tokenizer does not count lines, so it is given one at a time.
    for (const part of piece.split(/(?<=\n)/)) {
      attempt(() => tokenizer.write(part));
      if (part.endsWith('\n')) line += 1;
      rowChars = depth > rowDepth ? rowChars + part.length : 0;
    }
    if (rowChars > limits.valueBytesMax) throw tooLong(rowLine);
    // A first object is held back until it is known not to be a wrapper around the rows.
    if (lone === undefined) yield rows.splice(0);
  }
  if (depth > 0) throw unreadable(`line ${line}: the JSON is cut off, since a bracket or a brace is still open`);
  attempt(() => tokenizer.end());
  if (options.rows === undefined && isFields(lone)) checkIsRow(lone);
  if (options.rows !== undefined && count === 0) throw unreadable(`--rows ${show(options.rows)} finds no rows`);
  yield rows;
}

function checkIsRow(only: Fields): void {
  const values = Object.values(only);
  const [field] = Object.entries(only).find(([, value]) => Array.isArray(value) && value.some(isFields)) ?? [];
  if (field === undefined && !(values.length > 0 && values.every(isFields))) return;
  const advice = field === undefined ? ROWS_ADVICE : `give --rows ${show(field)} to import the items of that field`;
  throw unreadable(`the file is one object, which holds others: ${advice}, or --rows . to store it whole`);
}
