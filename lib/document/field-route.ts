// Turns a query's bounds and sort into ranges of one field index.
import type { FieldIndex, IndexDeclaration, OrderedPath } from '../index/declaration.js';
import { hiddenField } from '../index/term.js';
import { type ByteString, EVERYTHING, overlap, prefixed } from '../util/bytes.js';
import {
  type Bound,
  type Facts,
  fewestOf,
  hasText,
  implies,
  isSamePath,
  maySplit,
  pointsOf,
  spanOf,
} from './bounds.js';
import { covers, type Paths, viewPaths } from './field-index.js';
import type { IndexRange, RangeOrder } from './ranges.js';
import { conditionOn, conditionOnTerm, type Needs, RANGES_MAX, type Route, UNIQUE_NARROWNESS } from './routes.js';
import { headOf, isComplete, SEVERAL } from './tuple.js';

/** How far a query's bounds fix an index's fields. */
interface Descent {
  /** For each number of leading fields that are fixed, from none on, the tuples that those may hold. */
  readonly levels: readonly (readonly ByteString[])[];
  /** The bounds on the next field. */
  readonly bounds: readonly Bound[];
}

function descend({ keys, caseless }: FieldIndex, facts: Facts): Descent {
  // A caseless index keeps the equality of texts, and nothing else of them that a query which heeds case could use.
  const suits = ({ operator, operands }: Bound): boolean =>
    operator === 'prefix'
      ? !caseless
      : caseless === facts.caseless || !hasText(operands) || (caseless && operator === 'in');
  const levels = [['']];
  for (const { steps, direction } of keys) {
    const bounds = facts.bounds.filter((bound) => isSamePath(bound.steps, steps) && suits(bound));
    const [fewest, tuples] = [fewestOf(bounds), levels.at(-1)!];
    if (!fewest || tuples.length * fewest.operands.length > RANGES_MAX) return { levels, bounds };
    const points = pointsOf(fewest, direction, caseless);
    levels.push(tuples.flatMap((tuple) => points.map((point) => tuple + point)));
  }
  return { levels, bounds: [] };
}

/** How the index's order serves the sort, once its first `skipped` fields are fixed. */
type Alignment = Omit<RangeOrder, 'prefix'> & { readonly skipped: number };

function align({ keys, caseless }: FieldIndex, fixed: number, needs: Needs): Alignment | undefined {
  const { sort } = needs;
  if (sort.length === 0)
    return fixed === keys.length ? { skipped: fixed, columns: 0, isFlipped: false, isTotal: true } : undefined;
  const skipped = keys.findIndex(({ steps }) => isSamePath(steps, sort[0]!.steps));
  if (skipped < 0 || skipped > fixed || caseless !== needs.caseless) return undefined;
  const isFlipped = keys[skipped]!.direction !== sort[0]!.direction;
  const fits = ({ steps, direction }: OrderedPath, at: number): boolean => {
    const key = keys[skipped + at];
    return key !== undefined && isSamePath(key.steps, steps) && (key.direction !== direction) === isFlipped;
  };
  const columns = sort.every(fits) ? sort.length : sort.findIndex((key, at) => !fits(key, at));
  return {
    skipped,
    columns,
    isFlipped,
    isTotal: !isFlipped && columns === sort.length && skipped + columns === keys.length,
  };
}

export function throughFields(
  index: IndexDeclaration,
  fields: FieldIndex,
  facts: Facts,
  needs: Needs,
): Route | undefined {
  if (fields.where && !implies(facts, fields.where)) return undefined;
  const field = hiddenField(index.name);
  const { levels, bounds } = descend(fields, facts);
  const [fixed, tuples] = [levels.length - 1, levels.at(-1)!];
  const isWhole = fixed === fields.keys.length;
  const alignment = facts.givesPlace || needs.sort.length === 0 ? align(fields, fixed, needs) : undefined;
  const has = (paths: Paths | undefined): boolean => paths !== undefined && covers(viewPaths(fields), paths);
  const view = !has(needs.tested) ? 'nothing' : has(needs.shown) ? 'values' : 'row';
  const span = bounds
    .map((bound) => spanOf(bound, fields.keys[fixed]!.direction, fields.caseless))
    .reduce(overlap, EVERYTHING);
  const ranges = tuples.map(
    (tuple): IndexRange => ({
      condition: isWhole ? conditionOnTerm(field, tuple) : conditionOn(field, prefixed(tuple, span)),
      view,
      order: alignment && { ...alignment, prefix: headOf(tuple, alignment.skipped) },
    }),
  );
  // An array sorts by an item that may lie outside the bounds, and may meet two bounds with no item between them.
  const isSorted = (at: number): boolean =>
    alignment !== undefined && at >= alignment.skipped && at < alignment.skipped + alignment.columns;
  const mayMisplace = (at: number): boolean => isSorted(at) && (at < fixed || bounds.length > 0);
  const needsMarks = (at: number): boolean => mayMisplace(at) || (at === fixed && maySplit(bounds));
  const marks = levels.flatMap((level, at) => (needsMarks(at) ? level : []));
  const isListed = isWhole && index.lookup && tuples.length === 1 && isComplete(tuples[0]!);
  return {
    ranges: [
      ...ranges,
      ...marks.map((tuple): IndexRange => ({ condition: conditionOnTerm(field, tuple + SEVERAL), view })),
    ],
    narrowness:
      isListed && index.unique ? UNIQUE_NARROWNESS : 2 * fixed + Number(bounds.length > 0) + (fields.where ? 0.5 : 0),
    isOrdered: alignment !== undefined,
    isTotal: alignment?.isTotal ?? false,
    indexes: [index],
    lookup: isListed ? `${field.bytes}\0${tuples[0]}` : undefined,
  };
}
