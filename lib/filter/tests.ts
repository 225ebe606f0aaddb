// The tests on a field. mingo compares the values; where a path crosses arrays it differs from MongoDB, so the path is
// followed here and each value at its end is put to mingo alone.
import { isDeepStrictEqual } from 'node:util';
import * as mingo from 'mingo/operators/query';
import { compileRegex } from '../index/regex.js';
import { isContainer } from './path.js';

type Document = Record<string, unknown>;
type Operator = (path: string, operand: never, options: never) => (document: Document) => boolean;
type LeafTest = (leaf: unknown) => boolean;

/** What lies at the end of each way down a path. Undefined stands for a field that is missing. */
function leavesAt(value: unknown, steps: readonly string[], at: number): unknown[] {
  const step = steps[at];
  if (step === undefined) return [value];
  if (Array.isArray(value) && !/^\d+$/.test(step)) {
    return value.flatMap((item) => (isContainer(item) && !Array.isArray(item) ? leavesAt(item, steps, at) : []));
  }
  return isContainer(value) && Object.hasOwn(value, step) ? leavesAt(value[step], steps, at + 1) : [undefined];
}

function onSomeLeaf(testOf: (operand: never, options: never) => LeafTest): Operator {
  return (path, operand, options) => {
    const [steps, test] = [path.split('.'), testOf(operand, options)];
    return (document) => leavesAt(document, steps, 0).some(test);
  };
}

function byMingo(operator: Operator): (operand: never, options: never) => LeafTest {
  return (operand, options) => {
    const test = operator('leaf', operand, options);
    return (leaf) => test({ leaf });
  };
}

/** An array passes if it does itself, or one of its items does. */
function orItem(test: LeafTest): LeafTest {
  return (leaf) => test(leaf) || (Array.isArray(leaf) && leaf.some(test));
}

function negated(operator: Operator): Operator {
  return (...given) => {
    const test = operator(...given);
    return (document) => !test(document);
  };
}

/** mingo would take a field named `constructor` for a class. */
function equalTo(operand: unknown): LeafTest {
  return orItem((leaf) => (isContainer(operand) ? isDeepStrictEqual(leaf, operand) : (leaf ?? null) === operand));
}

const $eq = onSomeLeaf(equalTo);

/** A long list costs each object one look. */
const $in = onSomeLeaf((listed: unknown[]) => {
  const scalars = new Set(listed.filter((one) => !isContainer(one)));
  const others = listed.filter(isContainer).map(equalTo);
  const isListed = orItem((leaf) => scalars.has(leaf ?? null));
  return (leaf) => isListed(leaf) || others.some((test) => test(leaf));
});

export const FIELD_TESTS: Readonly<Record<string, Operator>> = {
  $eq,
  $in,
  $ne: negated($eq),
  $nin: negated($in),
  $gt: onSomeLeaf(byMingo(mingo.$gt)),
  $gte: onSomeLeaf(byMingo(mingo.$gte)),
  $lt: onSomeLeaf(byMingo(mingo.$lt)),
  $lte: onSomeLeaf(byMingo(mingo.$lte)),
  $size: onSomeLeaf(byMingo(mingo.$size)),
  $elemMatch: onSomeLeaf(byMingo(mingo.$elemMatch)),
  $type: onSomeLeaf((operand, options) => orItem(byMingo(mingo.$type)(operand, options))),
  $mod: onSomeLeaf(([divisor, remainder]: [number, number]) =>
    orItem((leaf) => typeof leaf === 'number' && Math.trunc(leaf) % divisor === remainder),
  ),
  $matches: onSomeLeaf((pattern: string) => {
    const test = compileRegex(pattern);
    return orItem((leaf) => typeof leaf === 'string' && test(leaf));
  }),
  $exists: (path, wanted: boolean, options) => {
    const exists = onSomeLeaf(() => (leaf) => leaf !== undefined);
    return (wanted ? exists : negated(exists))(path, wanted as never, options);
  },
  $all: (path, listed: never[], options) => {
    const tests = listed.map((one) => $eq(path, one, options));
    return (document) => tests.length > 0 && tests.every((test) => test(document));
  },
};
