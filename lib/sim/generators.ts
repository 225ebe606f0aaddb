// Draws the queries, filters, updates and places that a workload uses.
import type { Operators } from '../api/bucket-types.js';
import type { Sort, Where } from '../api/document-types.js';
import type {
  AggregateQuery,
  AnyQuery,
  Condition,
  Expression,
  Filter,
  PlaceCondition,
  Restrictions,
} from '../api/query-types.js';
import type { Point, Position, Region } from '../index/geo/types.js';
import type { Rng } from './rng.js';

export const COLOURS = ['amber', 'aqua', 'blue', 'red', 'rosé'];
const SIZES = 12;
/** Every ring has at least these partitions. */
const PARTITIONS = [0, 1, 2, 3, 4, 5, 6, 7];

export function drawSize(rng: Rng): number {
  return rng.below(SIZES) - 3;
}

/** Integers of both signs and of many lengths, on both sides of what a number can hold. */
export function drawWideInteger(rng: Rng): bigint {
  return BigInt(rng.between(-9, 9)) * 10n ** BigInt(rng.pick([0, 1, 9, 15, 16, 40, 120]));
}

/** Half of the queries are one condition, and the rest draw on every other option. */
export function drawQuery(rng: Rng, drawKey: () => string, hasPlaces: boolean): AnyQuery {
  const drawLeaf = (): Expression =>
    hasPlaces && rng.chance(0.3) ? drawPlaceCondition(rng) : drawCondition(rng, drawKey);
  const paging = {
    ...(rng.chance(0.4) && { limit: rng.between(1, 8) }),
    ...(rng.chance(0.25) && { reverse: true }),
  };
  if (rng.chance(0.5)) return { ...drawLeaf(), ...paging };
  return {
    ...drawExpression(rng, drawLeaf, 2),
    ...paging,
    ...(rng.chance(0.25) && { filter: drawFilter(rng) }),
    ...(rng.chance(0.2) && { distinct: true }),
    ...(rng.chance(0.25) && { values: rng.pick([true, true, ['id', 'size'], ['colour', 'box.depth']]) }),
    ...(rng.chance(0.05) && { metadata: true }),
    ...(rng.chance(0.2) && { order: 'any' }),
    ...(rng.chance(0.1) && { keys: [drawKey(), drawKey(), drawKey()] }),
    ...(rng.chance(0.1) && { partitions: PARTITIONS.filter(() => rng.chance(0.5)) }),
    // A slow query reads in small rounds, and so meets faults halfway.
    ...(rng.chance(0.06) && { recordsPerSecond: 40 }),
  };
}

/** The field indexes that a run may declare, by name. No two objects share an `id`, so the unique one refuses nothing. */
export const FIELD_INDEXES = {
  paint: [{ colour: 1, size: -1 }, { include: ['id'] }],
  labels: [{ tags: 1, size: 1 }, {}],
  large: [{ size: 1 }, { where: { size: { $gte: 2 } }, include: ['colour', 'box'] }],
  shade: [{ colour: 1 }, { caseless: true, lookup: true }],
  serial: [{ id: 1 }, { unique: true }],
} as const;

export function drawWhere(rng: Rng): Where {
  const [colour, size] = [rng.pick(COLOURS), drawSize(rng)];
  return rng.pick<Where>([
    { colour },
    { colour, size: { $gte: size } },
    { colour: { $in: [colour, rng.pick(COLOURS), null] }, 'box.depth': { $exists: false } },
    { colour: /^a/, size: { $ne: size } },
    { size: { $gt: size, $lte: size + 4 } },
    { size: { $gte: Math.max(2, size) }, colour: { $lt: 'red' } },
    { tags: colour },
    { tags: { $gt: 'amber', $lt: 'red' } },
    { tags: { $elemMatch: { $gte: colour } }, size },
    { id: rng.below(400) },
    { $or: [{ colour }, { size: { $lt: size } }, { tags: { $all: [colour] } }] },
    {},
  ]);
}

/** The part of a query or an aggregate that picks objects by value. */
function drawValueSelector(rng: Rng): AnyQuery {
  const caseless = { where: { colour: rng.pick(COLOURS).toUpperCase() }, caseless: true };
  return {
    ...(rng.chance(0.15) ? caseless : { where: drawWhere(rng) }),
    ...(rng.chance(0.15) &&
      rng.pick<object>([
        { index: 'tag_bin', prefix: 'a' },
        { index: 'size_int', eq: drawSize(rng) },
      ])),
    ...(rng.chance(0.1) && { filter: drawFilter(rng) }),
  };
}

export function drawValueQuery(rng: Rng, hasPlaces: boolean): AnyQuery {
  const sorts: Sort[] = [{ size: -1 }, { size: 1 }, { colour: 1, size: -1 }, { tags: -1 }, { 'box.depth': 1, id: 1 }];
  const paging = {
    ...(rng.chance(0.6) && { limit: rng.between(1, 8) }),
    ...(rng.chance(0.4) && { values: rng.pick([true, ['id', 'size'], ['colour']]) }),
    ...(rng.chance(0.06) && { recordsPerSecond: 40 }),
  };
  if (hasPlaces && rng.chance(0.3)) {
    const bounds = rng.pick([{}, { meters: 900_000 }, { where: drawWhere(rng) }]);
    return { index: 'at_geo', nearest: drawPosition(rng), ...bounds, ...paging };
  }
  const order = rng.chance(0.6) ? { sort: rng.pick(sorts) } : rng.chance(0.2) && ({ order: 'any' } as const);
  return { ...drawValueSelector(rng), ...order, ...paging, ...(rng.chance(0.2) && { reverse: true }) };
}

export function drawAggregate(rng: Rng): AggregateQuery {
  const compute = {
    count: { $count: true },
    total: { $sum: 'size' },
    mean: { $avg: 'size' },
    last: { $max: 'id' },
    first: { $min: 'colour' },
  } as const;
  return {
    ...drawValueSelector(rng),
    groupBy: rng.pick([[], ['colour'], ['size', 'colour'], ['tags']]),
    compute,
  };
}

/** A query whose rows can be counted by term. */
export function drawTermQuery(rng: Rng): Condition & Restrictions {
  return {
    ...rng.pick<Condition>([
      { index: 'tag_bin' },
      { index: 'colour_bin', prefix: 'a' },
      { index: 'size_int', gt: drawSize(rng) },
    ]),
    ...(rng.chance(0.25) && { filter: drawFilter(rng) }),
    ...(rng.chance(0.25) && { reverse: true }),
  };
}

function drawExpression(rng: Rng, drawLeaf: () => Expression, depth: number): Expression {
  const part = (): Expression => drawExpression(rng, drawLeaf, depth - 1);
  switch (depth === 0 ? 'one' : rng.weighted({ one: depth === 2 ? 4 : 12, and: 2, or: 2, not: 1 })) {
    case 'and':
      return { and: [part(), part()] };
    case 'or':
      return { or: [part(), part()] };
    case 'not':
      return { not: part() };
    case 'one':
      return drawLeaf();
  }
}

function drawCondition(rng: Rng, drawKey: () => string): Condition {
  const size = drawSize(rng);
  return rng.pick<Condition>([
    { index: 'colour_bin', eq: rng.pick(COLOURS) },
    { index: 'tag_bin', eq: rng.pick(COLOURS) },
    { index: 'tag_bin', prefix: rng.pick(['a', 'r', '']) },
    { index: 'tag_bin', termRegex: 'e[dr]' },
    { index: 'size_int', gte: size, lt: size + rng.below(SIZES) },
    { index: 'size_int', gt: size, lte: undefined },
    { index: 'wide_int', lte: drawWideInteger(rng) },
    { index: '$key', lte: drawKey() },
    { index: '$bucket' },
  ]);
}

export function drawFilter(rng: Rng): Filter {
  const colour = rng.pick(COLOURS);
  if (rng.chance(0.4)) {
    return rng.pick<Filter>([
      { 'value.tags': colour },
      { 'value.tags': { $size: rng.below(3) } },
      { 'value.tags': { $all: [colour, /^[a-b]/] } },
      { 'value.tags': { $elemMatch: { $gte: colour, $lt: 'red' } } },
      { 'value.tags': { $in: [[], [colour], /É$/i] } },
      { 'value.parts': { $elemMatch: { size: { $mod: [2, 0] } } } },
      { 'value.box': { $in: [null, { depth: drawSize(rng) }] } },
      { 'value.size': { $type: 'number' }, 'value.colour': /^[^\sb]\w+.$/ },
    ]);
  }
  return rng.pick<Filter>([
    { 'value.size': { $gte: drawSize(rng) } },
    { 'value.colour': { $nin: [rng.pick(COLOURS), rng.pick(COLOURS)] } },
    { 'value.box.depth': { $exists: rng.chance(0.5) } },
    { key: { $in: ['k0', 'k1', 'k2'] }, 'value.size': { $ne: drawSize(rng) } },
    { $nor: [{ 'value.colour': { $gt: rng.pick(COLOURS) } }, { 'value.size': { $lte: drawSize(rng) } }] },
    { 'value.colour': { $not: { $regex: rng.pick(['^a', 'e[dr]', '(ros|blu).+$']) } } },
    { $or: [{ 'value.colour': rng.pick(COLOURS) }, { 'value.size': { $lt: drawSize(rng) } }] },
  ]);
}

/** Pure update functions. A step names one, so that the step stays plain data. Each marks the value with `id`. */
export const TRANSFORMS = {
  grow: (id: number) => (value: unknown) => ({
    ...(value as object),
    id,
    size: ((value as { size?: number }).size ?? 0) + 1,
  }),
  repaint: (id: number) => () => ({ id, colour: COLOURS[id % COLOURS.length] }),
} as const;

export type Change = Operators | keyof typeof TRANSFORMS;

export function drawChange(rng: Rng, id: number): Change {
  const colour = rng.pick(COLOURS);
  return rng.pick<Change>([
    { $set: { id, colour }, addIndexes: { tag_bin: rng.pick(COLOURS) } },
    { $set: { id, colour }, removeIndexes: { tag_bin: rng.pick(COLOURS) } },
    { $set: { id, 'box.depth': drawSize(rng) }, removeIndexes: ['tag_bin'] },
    { $set: { id }, $unset: [rng.pick(['colour', 'size', 'box.depth'])] },
    { $set: { id }, $inc: { size: 1 } },
    rng.pick<Change>([
      { $set: { id }, $push: { tags: colour }, $max: { size: drawSize(rng) } },
      { $set: { id }, $addToSet: { tags: { $each: [colour, 'red'] } } },
      { $set: { id }, $pull: { tags: { $gte: colour } }, $min: { size: drawSize(rng) } },
    ]),
    'grow',
    'repaint',
  ]);
}

/** Places gather at the origin, on both sides of the antimeridian, and near a pole. */
const CENTRES = [
  [0, 0],
  [0, 0],
  [174, 10],
  [-174, 10],
  [40, 84],
] as const;

/** Points lie on another grid than the corners of regions, so that no point is on an edge. */
function drawPosition(rng: Rng): Position {
  const [x, y] = rng.pick(CENTRES);
  return [x + rng.between(-5, 5) + 0.137, y + rng.between(-5, 5) + 0.291];
}

export function drawPoint(rng: Rng): Point {
  return { type: 'Point', coordinates: drawPosition(rng) };
}

export function drawRegion(rng: Rng): Region {
  const ring = ([x, y]: readonly [number, number], reach: number, corners: number): Position[] => {
    const box = [
      [x - reach, y - reach],
      [x + reach, y - reach],
      [x + reach, y + reach],
      [x - reach, y + reach],
    ];
    return [...box.slice(0, corners), box[0]!];
  };
  const centre = rng.pick(CENTRES);
  const reach = rng.between(3, 6);
  switch (rng.weighted({ simple: 3, holed: 1, several: 1 })) {
    case 'simple':
      return { type: 'Polygon', coordinates: [ring(centre, reach, rng.between(3, 4))] };
    case 'holed':
      return { type: 'Polygon', coordinates: [ring(centre, reach, 4), ring(centre, 2, 4)] };
    case 'several':
      return { type: 'MultiPolygon', coordinates: CENTRES.slice(1, 4).map((one) => [ring(one, reach, 4)]) };
  }
}

function drawPlaceCondition(rng: Rng): PlaceCondition {
  switch (rng.pick(['within', 'near', 'contains'] as const)) {
    case 'within':
      return { index: 'at_geo', within: drawRegion(rng) };
    case 'near':
      return { index: 'at_geo', near: drawPosition(rng), meters: rng.pick([1000, 450_000, 1_500_000]) };
    case 'contains':
      return { index: 'area_geo', contains: drawPosition(rng) };
  }
}
