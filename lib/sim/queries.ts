import type { AnyQuery, Condition, Expression, Filter, Restrictions } from '../api/query-types.js';
import type { Rng } from './rng.js';
import { drawPlaceCondition } from './places.js';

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

/** Half are one condition, and the rest draw on every other option. */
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
