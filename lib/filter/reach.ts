import { isContainer, ownField } from './path.js';

/** A test of one value. Undefined stands for a field that is missing. */
export type ValueTest = (value: unknown) => boolean;

/** Whether an array in a path's last field is tested only as a whole, or by each of its items too. */
export type Arrays = 'whole' | 'items too';

/** Tests a document: it passes if `test` passes any value that the steps reach in it, by MongoDB's rules. */
export function someAt(steps: readonly string[], test: ValueTest, arrays: Arrays): ValueTest {
  const positions = steps.map((step) => (/^(0|[1-9]\d*)$/.test(step) ? Number(step) : Number.POSITIVE_INFINITY));
  const last = steps.length - 1;

  function inFields(fields: unknown, at: number): boolean {
    const field = ownField(fields, steps[at]!);
    if (at < last) return Array.isArray(field) ? inItems(field, at + 1) : inFields(field, at + 1);
    return test(field) || (arrays === 'items too' && Array.isArray(field) && field.some(test));
  }

  // A step names a field of every item that is an object, and a number names a position as well. Other items, and
  // positions past the end, give nothing to test, not even a missing field.
  function inItems(items: readonly unknown[], at: number): boolean {
    if (items.some((item) => isContainer(item) && !Array.isArray(item) && inFields(item, at))) return true;
    if (positions[at]! >= items.length) return false;
    const item = items[positions[at]!];
    if (at === last) return test(item);
    return Array.isArray(item) ? inItems(item, at + 1) : isContainer(item) && inFields(item, at + 1);
  }

  return (document) => inFields(document, 0);
}
