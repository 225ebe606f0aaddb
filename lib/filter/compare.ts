// MongoDB's order of values, for those that JSON has.

/** Values of different kinds sort in this order. */
const RANKS = { null: 0, number: 1, string: 2, object: 3, array: 4, bool: 5 } as const;

export type Kind = keyof typeof RANKS;

/** A field that is missing, and so undefined, compares as null does. */
export function kindOf(value: unknown): Kind {
  if (value === null || value === undefined) return 'null';
  if (typeof value === 'number') return 'number';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  return Array.isArray(value) ? 'array' : 'object';
}

/** Negative if `a` sorts first, and 0 if the two are equal. It goes no deeper than the shallower of them. */
export function compareValues(a: unknown, b: unknown): number {
  const kind = kindOf(a);
  if (kind !== kindOf(b)) return compareKinds(a, b);
  switch (kind) {
    case 'null':
      return 0;
    case 'number':
    case 'bool':
      return Number(a) - Number(b);
    case 'string':
      return compareText(a as string, b as string);
    case 'array':
      return compareLists(a as unknown[], b as unknown[], compareValues);
    case 'object':
      return compareLists(fieldsOf(a as object), fieldsOf(b as object), compareFields);
  }
}

function compareKinds(a: unknown, b: unknown): number {
  return RANKS[kindOf(a)] - RANKS[kindOf(b)];
}

function compareLists<Item>(a: readonly Item[], b: readonly Item[], compare: (a: Item, b: Item) => number): number {
  for (let at = 0; at < a.length && at < b.length; at++) {
    const order = compare(a[at]!, b[at]!);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

type Field = [name: string, value: unknown];

/** The order of fields means nothing in JSON, and JavaScript does not always keep it, so they are taken by name. */
function fieldsOf(object: object): Field[] {
  return Object.entries(object).sort(([a], [b]) => compareText(a, b));
}

function compareFields([aName, a]: Field, [bName, b]: Field): number {
  return compareKinds(a, b) || compareText(aName, bName) || compareValues(a, b);
}

/** The order of code points, which is that of UTF-8 bytes. JavaScript's `<` puts U+10000 before U+FFFF. */
function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}
