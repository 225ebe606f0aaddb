// A naive model of queries by value: it tests, sorts and groups a list of objects, and shares no code with the store.

const isFields = (value) => Object.prototype.toString.call(value) === '[object Object]';
const isNumber = (value) => typeof value === 'number' || typeof value === 'bigint';
/** What an empty array sorts by. */
const NO_ITEMS = Symbol('no items');

function rank(value) {
  const tests = [
    value === NO_ITEMS,
    value === null || value === undefined,
    Number.isNaN(value),
    isNumber(value),
    typeof value === 'string',
    isFields(value),
    Array.isArray(value),
    value instanceof Uint8Array,
    typeof value === 'boolean',
    value instanceof Date,
  ];
  return tests.indexOf(true);
}

const sign = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const lexical = (a, b, order) =>
  a.map((item, at) => (at < b.length ? order(item, b[at]) : 1)).find(Boolean) ?? sign(a.length, b.length);
const codes = (text) => Array.from(text, (character) => character.codePointAt(0));
/** It is right for the texts that the tests draw. */
const fold = (text) => text.normalize('NFC').toLowerCase().replaceAll('ß', 'ss');

export function compare(a, b, caseless = false) {
  const inner = (one, other) => compare(one, other, caseless);
  if (rank(a) !== rank(b)) return rank(a) - rank(b);
  if (typeof a === 'string') return lexical(codes(caseless ? fold(a) : a), codes(caseless ? fold(b) : b), sign);
  if (Array.isArray(a)) return lexical(a, b, inner);
  if (a instanceof Uint8Array) return a.length - b.length || lexical([...a], [...b], sign);
  if (!isFields(a)) return rank(a) <= 2 ? 0 : sign(a, b);
  const fields = (object) => Object.entries(object).sort(([one], [other]) => compare(one, other));
  const byField = ([m, x], [n, y]) => rank(x) - rank(y) || compare(m, n) || inner(x, y);
  return lexical(fields(a), fields(b), byField);
}

/** The fields at the end of a path, with undefined for one that is missing. No path here has a position. */
function reach(value, [step, ...rest]) {
  if (step === undefined) return [value];
  if (Array.isArray(value)) return value.filter(isFields).flatMap((item) => reach(item, [step, ...rest]));
  return reach(isFields(value) ? value[step] : undefined, rest);
}

function meets(fields, operator, operand, caseless) {
  const values = fields.flatMap((field) => (Array.isArray(field) ? [field, ...field] : [field]));
  const compares = (accepts) =>
    values.some((value) => rank(value) === rank(operand) && accepts(compare(value, operand, caseless)));
  const among = () => operand.map((one) => meets(fields, '$eq', one, caseless));
  const itemPasses = (item) =>
    Object.keys(operand)[0].startsWith('$')
      ? Object.entries(operand).every(([name, one]) => !Array.isArray(item) && meets([item], name, one, caseless))
      : isFields(item) && passes(item, operand, caseless);
  return {
    $eq: () => compares((order) => order === 0),
    $ne: () => !compares((order) => order === 0),
    $gt: () => compares((order) => order > 0),
    $gte: () => compares((order) => order >= 0),
    $lt: () => compares((order) => order < 0),
    $lte: () => compares((order) => order <= 0),
    $in: () => among().includes(true),
    $nin: () => !among().includes(true),
    $all: () => operand.length > 0 && !among().includes(false),
    $exists: () => values.some((value) => value !== undefined) === operand,
    $regex: () => values.some((value) => typeof value === 'string' && operand.test(value)),
    $elemMatch: () => fields.some((field) => Array.isArray(field) && field.some(itemPasses)),
  }[operator]();
}

export function passes(value, where = {}, caseless = false) {
  return Object.entries(where).every(([path, test]) => {
    const parts = () => test.map((part) => passes(value, part, caseless));
    if (path === '$and') return !parts().includes(false);
    if (path === '$or') return parts().includes(true);
    if (path === '$nor') return !parts().includes(true);
    const operators = isFields(test) && Object.keys(test)[0]?.startsWith('$') ? test : { $eq: test };
    const fields = reach(value, path.split('.'));
    return Object.entries(operators).every(([name, operand]) => meets(fields, name, operand, caseless));
  });
}

/** `objects` maps each key to its siblings' values, oldest first. The result has only the siblings that pass. */
function matching(objects, { where, filter, caseless, keys }) {
  return [...objects]
    .filter(([key, values]) => (keys?.includes(key) ?? true) && values.some((value) => passes({ value }, filter)))
    .map(([key, values]) => ({ key, values: values.filter((value) => passes(value, where, caseless)) }))
    .filter(({ values }) => values.length > 0);
}

export function keysOf(objects, query) {
  const sort = Object.entries(query.sort ?? {});
  const by = (direction) => (a, b) => direction * compare(a, b, query.caseless);
  const itemsOf = (field) => (Array.isArray(field) ? (field.length > 0 ? field : [NO_ITEMS]) : [field]);
  const placeOf = (value) =>
    sort.map(
      ([path, direction]) =>
        reach(value, path.split('.'))
          .flatMap(itemsOf)
          .map((item) => item ?? null)
          .sort(by(direction))[0],
    );
  const order = (a, b) => sort.map(([, direction], at) => by(direction)(a[at], b[at])).find(Boolean) ?? 0;
  const keys = matching(objects, query)
    .map(({ key, values }) => ({ key, place: values.map(placeOf).sort(order)[0] }))
    .sort((a, b) => order(a.place, b.place) || compare(a.key, b.key))
    .map(({ key }) => key);
  return query.reverse ? keys.reverse() : keys;
}

/** `groupBy` has no dotted path, and the numbers to be summed are small, or halves, so that adding them is exact. */
export function groupsOf(objects, { groupBy = [], compute, ...query }) {
  const groups = groupBy.length > 0 ? [] : [{ place: [], members: [] }];
  for (const { values } of matching(objects, query)) {
    const place = groupBy.map((path) => values.at(-1)[path] ?? null);
    const group = groups.find((one) => compare(one.place, place, query.caseless) === 0);
    if (group) group.members.push(values.at(-1));
    else groups.push({ place, members: [values.at(-1)] });
  }
  const measure = (members, [[operator, path]]) => {
    if (operator === '$count') return members.length;
    const inputs = members.flatMap((value) => reach(value, path.split('.')).flat(9)).filter((one) => rank(one) > 1);
    const numbers = inputs.filter(isNumber);
    const sum = numbers.reduce((total, one) => total + Number(one), 0);
    if (operator === '$sum' || operator === '$avg')
      return operator === '$sum' ? sum : numbers.length > 0 ? sum / numbers.length : null;
    return inputs.sort((a, b) => compare(a, b)).at(operator === '$min' ? 0 : -1) ?? null;
  };
  return groups
    .sort((a, b) => compare(a.place, b.place, query.caseless))
    .map(({ place, members }) => ({
      group: Object.fromEntries(groupBy.map((path, at) => [path, place[at]])),
      ...Object.fromEntries(
        Object.entries(compute).map(([name, one]) => [name, measure(members, Object.entries(one))]),
      ),
    }));
}
