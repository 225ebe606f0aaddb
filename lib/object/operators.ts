// Parses update operators, and applies them to a value with the meaning that MongoDB gives them.
import { types } from 'node:util';
import { encodeOrdered } from '../document/tuple.js';
import { compareValues } from '../filter/compare.js';
import { type Filter, isPlain, parseWhere } from '../filter/parse.js';
import { checkPath, checkRoot, EVERY_ITEM, isContainer, isPositional, ownField, pathOf } from '../filter/path.js';
import { tagged, untagged } from '../filter/tagged.js';
import { asBuffer } from '../util/bytes.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { compileWhere } from './match.js';
import { asEncoded, decodeValue, documentOf, encodeValue } from './value.js';

export const OPERATOR_NAMES = ['$inc', '$set', '$unset', '$min', '$max', '$push', '$addToSet', '$pull'] as const;
type Name = (typeof OPERATOR_NAMES)[number];

/** `encoding` says which values an operand may be. */
export function parseOperators(
  given: { readonly [Op in Name]?: unknown },
  encoding: 'json' | 'msgpack' = 'json',
): Operator[] {
  const operators = OPERATOR_NAMES.flatMap((op) => {
    const listed = given[op];
    const pairs =
      op === '$unset' && Array.isArray(listed) ? listed.map((path: string) => [path] as const) : pairsOf(op, listed);
    return pairs.map(([path, operand]) => parseOperator(op, path, operand, encoding));
  });
  checkLimit('conditionsMax', operators.length, 'the number of paths in the update');
  const checked = operators.map(withSteps);
  refuseClashes(checked.map(stepsOfOperator));
  return checked;
}

function parseOperator(op: Name, path: string, operand: unknown, encoding: 'json' | 'msgpack'): Operator {
  if (op === '$unset') return { op, path };
  if (op === '$inc' && !Number.isFinite(operand) && !(typeof operand === 'bigint' && encoding === 'msgpack'))
    throw invalidArgument(`$inc of ${path} needs a finite number, not ${show(operand)}`);
  if (op === '$inc') return { op, path, by: tagged(operand) };
  if (operand === undefined) throw invalidArgument(`${op} of ${path} is undefined: to remove a field use $unset`);
  if (op === '$pull') {
    const isTest = types.isRegExp(operand) || (isPlain(operand) && Object.keys(operand).length > 0);
    const test = {
      items: { $elemMatch: isTest ? (isPlain(operand) ? operand : { $regex: operand }) : { $eq: operand } },
    };
    return { op, path, test: parseWhere(test, `$pull of ${path}`, encoding === 'json') };
  }
  const bytes = encodeValue(encoding, op === '$push' || op === '$addToSet' ? itemsOf(op, path, operand) : operand);
  if (encoding === 'msgpack') return { op, path, packed: asBuffer(bytes).toString('base64') };
  return { op, path, to: decodeValue(encoding, asEncoded(encoding, bytes)) };
}

/** The items that `$push` or `$addToSet` adds: one value, or those of `{ $each }`. */
function itemsOf(op: Name, path: string, operand: unknown): unknown[] {
  const names = isPlain(operand) ? Object.keys(operand) : [];
  if (!names.some((name) => name.startsWith('$'))) return [operand];
  const stray = names.find((name) => name !== '$each');
  if (stray !== undefined)
    throw invalidArgument(
      `${op} of ${path} takes a value or { $each }, and has ${show(stray)}: use an update function`,
    );
  const { $each } = operand as { $each: unknown };
  if (Array.isArray($each)) return $each;
  throw invalidArgument(`${op} of ${path} needs an array for $each, not ${show($each)}`);
}

function withSteps(operator: Operator): Operator {
  const { op, path } = operator;
  const steps = checkPath(path, op);
  const positional = steps.find((step) => isPositional(step) && step !== EVERY_ITEM);
  if (positional) {
    const advice = `use ${EVERY_ITEM} for every item, a number for one, or an update function`;
    throw invalidArgument(`${op} of ${path} has the positional step ${positional}, which is not supported: ${advice}`);
  }
  return path.includes('\\.') ? { ...operator, steps } : operator;
}

/** The paths of an update, merged where they start alike. A branch with no children is the end of a path. */
type Branch = Map<string, Branch>;

/** Refuses two paths that reach the same place, so that the order of the operators cannot matter. */
function refuseClashes(paths: readonly (readonly string[])[]): void {
  const root: Branch = new Map();
  for (const steps of paths) {
    let branch = root;
    for (const [at, step] of steps.entries()) {
      const known = branch.get(step);
      if (known && (known.size === 0 || at + 1 === steps.length))
        throw invalidArgument(`the update changes ${pathOf(steps.slice(0, at + 1))} more than once`);
      if (!known) branch.set(step, new Map());
      if (branch.has(EVERY_ITEM) && branch.size > 1) {
        const array = pathOf(steps.slice(0, at)) || 'the value';
        throw invalidArgument(`the update goes into ${array} both by ${EVERY_ITEM} and by another step`);
      }
      branch = branch.get(step)!;
    }
  }
}

function pairsOf(op: string, given: unknown = {}): [string, unknown][] {
  if (isPlain(given)) return Object.entries(given);
  throw invalidArgument(`${op} takes an object of paths, not ${show(given)}`);
}

/**
 * One operator of an update, as plain JSON. It has `steps` only if they are not `path` split at every dot. An operand
 * is in `to`, or as MessagePack in base64 in `packed`.
 */
export type Operator = { readonly path: string; readonly steps?: readonly string[] } & (
  | { readonly op: '$inc'; readonly by: unknown }
  | { readonly op: '$unset' }
  | { readonly op: '$pull'; readonly test: Filter }
  | { readonly op: Exclude<Name, '$inc' | '$unset' | '$pull'>; readonly to?: unknown; readonly packed?: string }
);

type Fields = Record<string, unknown>;

/** What the operators of one update have added so far. */
interface Growth {
  /** Arrays with gaps. A gap is filled last, so that the other operators find it missing whatever their order. */
  readonly gapped: Set<unknown[]>;
  nulls: number;
  bytes: number;
}

/** MongoDB's limit on the nulls that fill an array up to a position past its end. */
const PADDING_MAX = 1_500_000;

/** Changes a value in place, and creates any objects that are missing along a path. */
export function applyOperators(value: unknown, operators: readonly Operator[]): void {
  const growth: Growth = { gapped: new Set(), nulls: 0, bytes: 0 };
  for (const operator of operators) new Application(operator, growth).run(value);
  for (const items of growth.gapped) for (let at = 0; at < items.length; at++) items[at] ??= null;
}

function stepsOfOperator({ path, steps }: Operator): readonly string[] {
  return steps ?? path.split('.');
}

/** Applies one operator to one value. */
class Application {
  readonly #steps: readonly string[];
  readonly #onlyRemoves: boolean;

  constructor(
    private readonly operator: Operator,
    private readonly growth: Growth,
  ) {
    this.#steps = stepsOfOperator(operator);
    this.#onlyRemoves = operator.op === '$unset' || operator.op === '$pull';
  }

  run(value: unknown): void {
    checkRoot(value, this.#steps);
    this.#descend(value, 0);
  }

  #descend(parent: unknown, at: number): void {
    const step = this.#steps[at]!;
    if (step === EVERY_ITEM) {
      if (!Array.isArray(parent)) throw this.#refusal(`${EVERY_ITEM} needs an array, not ${show(parent)}`);
      for (const position of parent.keys()) this.#enter(parent, String(position), at);
    } else if (Array.isArray(parent) ? /^\d+$/.test(step) : isContainer(parent)) {
      this.#enter(parent as object, Array.isArray(parent) ? String(Number(step)) : step, at);
    } else if (!this.#onlyRemoves) {
      throw this.#refusal(`${show(parent)} has no place for ${show(step)}`);
    } else if (at + 1 < this.#steps.length) {
      // There is nothing to remove, but a later step may still demand an array.
      this.#descend(undefined, at + 1);
    }
  }

  #enter(parent: object, name: string, at: number): void {
    let held = ownField(parent, name);
    if (at + 1 === this.#steps.length) {
      this.#change(parent, name, held);
      return;
    }
    if (held === undefined && !this.#onlyRemoves && this.#steps[at + 1] !== EVERY_ITEM) {
      held = {};
      this.#store(parent, name, held);
    }
    this.#descend(held, at + 1);
  }

  #change(parent: object, name: string, held: unknown): void {
    const { operator } = this;
    if (operator.op === '$inc')
      return this.#store(parent, name, this.#sum(held, untagged(operator.by) as number | bigint));
    if (operator.op === '$unset') {
      if (!Array.isArray(parent)) delete (parent as Fields)[name];
      else if (held !== undefined) parent[Number(name)] = null;
    } else if (operator.op === '$pull') {
      const isPulled = compileWhere(operator.test, false);
      if (held !== undefined)
        this.#store(
          parent,
          name,
          this.#items(held).filter((item) => !isPulled({ items: [item] })),
        );
    } else {
      // Each place gets a copy of its own.
      const { op, to, packed } = operator;
      const text = packed ?? JSON.stringify(to);
      const operand: unknown =
        packed === undefined ? JSON.parse(text) : documentOf(asEncoded('msgpack', Buffer.from(packed, 'base64')));
      const next = this.#combine(op, held, operand);
      if (next !== held) this.#store(parent, name, next, packed === undefined ? text.length : text.length / 2);
    }
  }

  /** What a field is to hold after an operator that brings a value. */
  #combine(op: Name, held: unknown, operand: unknown): unknown {
    if (op === '$push') return [...this.#items(held), ...(operand as unknown[])];
    if (op === '$addToSet') return withNew(this.#items(held), operand as unknown[]);
    if (op === '$set' || held === undefined) return operand;
    return compareValues(operand, held) * (op === '$min' ? -1 : 1) > 0 ? operand : held;
  }

  #items(held: unknown = []): unknown[] {
    if (Array.isArray(held)) return held;
    throw this.#refusal(`it holds ${show(held)}, and not an array`);
  }

  /** A bigint stays one, and makes one of the integer that it is added to. */
  #sum(held: unknown = 0, by: number | bigint): number | bigint {
    if (typeof held !== 'number' && typeof held !== 'bigint') throw this.#refusal(`it holds ${show(held)}`);
    if (typeof held === 'number' && typeof by === 'number') {
      if (Math.abs(held + by) > Number.MAX_SAFE_INTEGER) throw this.#refusal('the sum is too large to be exact');
      return held + by;
    }
    if ([held, by].some((term) => typeof term === 'number' && !Number.isInteger(term)))
      throw this.#refusal('a bigint cannot be added to a fraction');
    return BigInt(held) + BigInt(by);
  }

  #store(parent: object, name: string, value: unknown, addedBytes = 1): void {
    const growth = this.growth;
    if (!Array.isArray(parent)) {
      growth.bytes += name.length;
    } else if (Number(name) > parent.length) {
      growth.nulls += Number(name) - parent.length;
      if (growth.nulls > PADDING_MAX) throw this.#refusal(`it would add more than ${PADDING_MAX} nulls`);
      growth.gapped.add(parent);
    }
    // A path through every item multiplies what it sets, so the size is checked before it has filled the heap.
    growth.bytes += addedBytes;
    checkLimit('valueBytesMax', growth.bytes, 'the size of the value');
    (parent as Fields)[name] = value;
  }

  #refusal(problem: string): Error {
    return invalidArgument(`${this.operator.op} of ${this.operator.path} cannot be applied: ${problem}`);
  }
}

/** The items, and then those of `added` that equal none before them. */
function withNew(items: readonly unknown[], added: readonly unknown[]): unknown[] {
  const seen = new Set(items.map((item) => encodeOrdered(item, false)));
  return [...items, ...added.filter((item) => seen.size < seen.add(encodeOrdered(item, false)).size)];
}
