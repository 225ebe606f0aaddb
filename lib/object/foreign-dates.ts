// msgpackr knows a date by `instanceof`, and so would write one of another realm as something else.
/* oxlint-disable no-restricted-globals -- Nothing here reads the clock. */
import { isDate } from '../filter/compare.js';

/** The class as msgpackr has it, whatever fake timers put in its place later. */
const OwnDate = Date;

export function isForeignDate(value: unknown): value is Date {
  return !(value instanceof OwnDate) && isDate(value);
}

/** A copy of a value without cycles, in which every date belongs to this realm. */
export function withOwnDates(value: unknown): unknown {
  if (isDate(value)) return new OwnDate(value.getTime());
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value;
  if (Array.isArray(value)) return Array.from(value, withOwnDates);
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, withOwnDates(field)]));
}
