// The checks of single options. They are imported together, to read as `is.boolean` or `is.integer(1)`.
import { invalidArgument, show } from '../util/errors.js';

/** Throws unless a defined value suits the option. */
export type Check = (value: unknown, name: string) => void;

export function suchThat(expected: string, test: (value: unknown) => boolean): Check {
  return (value, name) => {
    if (!test(value)) throw invalidArgument(`${name} must be ${expected}, not ${show(value)}`);
  };
}

export function integer(least: number, most: number = Number.MAX_SAFE_INTEGER): Check {
  const range = most === Number.MAX_SAFE_INTEGER ? `from ${least}` : `from ${least} to ${most}`;
  const isWithin = (value: number): boolean => value >= least && value <= most;
  return suchThat(`an integer ${range}`, (value) => Number.isInteger(value) && isWithin(value as number));
}

export function oneOf(...choices: readonly unknown[]): Check {
  return suchThat(`one of ${choices.map(show).join(', ')}`, (value) => choices.includes(value));
}

/** For an option that is checked where it is used. */
export const checkedLater: Check = () => {};
export const boolean = suchThat('true or false', (value) => typeof value === 'boolean');
export const callable = suchThat('a function', (value) => typeof value === 'function');
export const text = suchThat('a well-formed string', (value) => typeof value === 'string' && value.isWellFormed());
export const path = suchThat('a path', (value) => typeof value === 'string' && value !== '');
export const consistency = oneOf('current', 'eventual');
/** Timers take no more than 31 bits. */
export const duration = suchThat(
  'a positive number of milliseconds, below 2^31',
  (value) => typeof value === 'number' && value > 0 && value < 2 ** 31,
);

export const rate = suchThat('a positive number', (value) => Number.isFinite(value) && (value as number) > 0);
