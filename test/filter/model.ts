// A naive model of MongoDB's matcher. It reads a filter as the caller wrote it, and shares no code with the library.

const MISSING = Symbol('missing');
const KINDS = ['null', 'number', 'string', 'object', 'array', 'bool'];

function kindOf(value) {
  if (value === MISSING) return 'missing';
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  return typeof value === 'boolean' ? 'bool' : typeof value;
}

/** Bytes that sort as MongoDB sorts the value, with an object's fields taken in order of name. */
function sortKey(value, name = '') {
  const kind = kindOf(value);
  const head = [KINDS.indexOf(kind) + 1, ...Buffer.from(name), 0];
  if (kind === 'number') return [...head, 128 + value * 2];
  if (kind === 'bool') return [...head, Number(value)];
  if (kind === 'string') return [...head, ...Buffer.from(value), 0];
  if (kind === 'null') return head;
  if (kind === 'array') return [...head, ...value.flatMap((item) => sortKey(item)), 0];
  const names = Object.keys(value).sort();
  return [...head, ...names.flatMap((one) => sortKey(value[one], one)), 0];
}

/** NaN for values of different kinds, so that every comparison of them is false. */
function order(found, operand) {
  const value = found === MISSING ? null : found;
  if (kindOf(value) !== kindOf(operand)) return Number.NaN;
  return Buffer.compare(Buffer.from(sortKey(value)), Buffer.from(sortKey(operand)));
}

/** Everything that a path reaches in a document. With `spread`, an array in the last field adds its items. */
function reached(document, [name, ...rest], spread) {
  const fields = new Map(Object.entries(document));
  const field = fields.has(name) ? fields.get(name) : MISSING;
  if (rest.length === 0) return spread && kindOf(field) === 'array' ? [field, ...field] : [field];
  if (kindOf(field) === 'object') return reached(field, rest, spread);
  return kindOf(field) === 'array' ? reachedInArray(field, rest, spread) : [MISSING];
}

function reachedInArray(array, path, spread) {
  const found = array.filter((item) => kindOf(item) === 'object').flatMap((item) => reached(item, path, spread));
  for (const [position, item] of Object.entries(array)) {
    if (position !== path[0]) continue;
    if (path.length === 1) found.push(item);
    else if (kindOf(item) === 'object') found.push(...reached(item, path.slice(1), spread));
    else if (kindOf(item) === 'array') found.push(...reachedInArray(item, path.slice(1), spread));
  }
  return found;
}

const hasOperators = (test) => kindOf(test) === 'object' && /^\$(?!and|or|nor)/.test(Object.keys(test)[0] ?? '');

function itemMatches(item, test) {
  if (hasOperators(test)) return holds(() => [item], test);
  return ['object', 'array'].includes(kindOf(item)) && modelMatches(item, test);
}

function holds(find, test) {
  if (test instanceof RegExp) return find(true).some((one) => typeof one === 'string' && test.test(one));
  if (!hasOperators(test)) return holds(find, { $eq: test });
  const arrays = () => find(false).filter(Array.isArray);
  const meanings = {
    $eq: (to) => find(true).some((one) => order(one, to) === 0),
    $gt: (to) => find(true).some((one) => order(one, to) > 0),
    $gte: (to) => find(true).some((one) => order(one, to) >= 0),
    $lt: (to) => find(true).some((one) => order(one, to) < 0),
    $lte: (to) => find(true).some((one) => order(one, to) <= 0),
    $ne: (to) => !holds(find, to),
    $not: (inner) => !holds(find, inner),
    $in: (list) => list.some((one) => holds(find, one)),
    $nin: (list) => list.every((one) => !holds(find, one)),
    $all: (list) => list.length > 0 && list.every((one) => holds(find, one)),
    $exists: (wanted) => find(true).some((one) => one !== MISSING) === Boolean(wanted),
    $type: (kinds) => find(true).some((one) => [kinds].flat().includes(kindOf(one))),
    $mod: ([by, left]) => find(true).some((one) => kindOf(one) === 'number' && (one | 0) % (by | 0) === (left | 0)),
    $regex: (regex) => holds(find, regex),
    $size: (size) => arrays().some((array) => array.length === size),
    $elemMatch: (inner) => arrays().some((array) => array.some((item) => itemMatches(item, inner))),
  };
  return Object.entries(test).every(([operator, operand]) => meanings[operator](operand));
}

export function modelMatches(document, filter) {
  return Object.entries<any>(filter).every(([path, test]) => {
    if (path === '$and') return test.every((part) => modelMatches(document, part));
    if (path === '$or') return test.some((part) => modelMatches(document, part));
    if (path === '$nor') return test.every((part) => !modelMatches(document, part));
    return holds((spread) => reached(document, path.split('.'), spread), test);
  });
}
