import type { AnyQuery, Condition, Expression, Filter, Restrictions } from '../api/query-types.js';
import type { Dice } from './dice.js';
import { drawPlaceCondition } from './places.js';

export const COLOURS = ['amber', 'aqua', 'blue', 'red', 'rosé'];
const SIZES = 12;
/** Every ring has at least these partitions. */
const PARTITIONS = [0, 1, 2, 3, 4, 5, 6, 7];

export function drawSize(dice: Dice): number {
  return dice.below(SIZES) - 3;
}

/** Integers of both signs and of many lengths, on both sides of what a number can hold. */
export function drawWideInteger(dice: Dice): bigint {
  return BigInt(dice.between(-9, 9)) * 10n ** BigInt(dice.pick([0, 1, 9, 15, 16, 40, 120]));
}

/** Half are one condition, and the rest draw on every other option. */
export function drawQuery(dice: Dice, drawKey: () => string, hasPlaces: boolean): AnyQuery {
  const drawLeaf = (): Expression =>
    hasPlaces && dice.chance(0.3) ? drawPlaceCondition(dice) : drawCondition(dice, drawKey);
  const paging = {
    ...(dice.chance(0.4) && { limit: dice.between(1, 8) }),
    ...(dice.chance(0.25) && { reverse: true }),
  };
  if (dice.chance(0.5)) return { ...drawLeaf(), ...paging };
  return {
    ...drawExpression(dice, drawLeaf, 2),
    ...paging,
    ...(dice.chance(0.25) && { filter: drawFilter(dice) }),
    ...(dice.chance(0.2) && { distinct: true }),
    ...(dice.chance(0.25) && { values: dice.pick([true, true, ['id', 'size'], ['colour', 'box.depth']]) }),
    ...(dice.chance(0.05) && { metadata: true }),
    ...(dice.chance(0.2) && { order: 'any' }),
    ...(dice.chance(0.1) && { keys: [drawKey(), drawKey(), drawKey()] }),
    ...(dice.chance(0.1) && { partitions: PARTITIONS.filter(() => dice.chance(0.5)) }),
    // A slow query reads in small rounds, and so meets faults halfway.
    ...(dice.chance(0.06) && { recordsPerSecond: 40 }),
  };
}

/** A query whose rows can be counted by term. */
export function drawTermQuery(dice: Dice): Condition & Restrictions {
  return {
    ...dice.pick<Condition>([
      { index: 'tag_bin' },
      { index: 'colour_bin', prefix: 'a' },
      { index: 'size_int', gt: drawSize(dice) },
    ]),
    ...(dice.chance(0.25) && { filter: drawFilter(dice) }),
    ...(dice.chance(0.25) && { reverse: true }),
  };
}

function drawExpression(dice: Dice, drawLeaf: () => Expression, depth: number): Expression {
  const part = (): Expression => drawExpression(dice, drawLeaf, depth - 1);
  switch (depth === 0 ? 'one' : dice.weighted({ one: depth === 2 ? 4 : 12, and: 2, or: 2, not: 1 })) {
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

function drawCondition(dice: Dice, drawKey: () => string): Condition {
  const size = drawSize(dice);
  return dice.pick<Condition>([
    { index: 'colour_bin', eq: dice.pick(COLOURS) },
    { index: 'tag_bin', eq: dice.pick(COLOURS) },
    { index: 'tag_bin', prefix: dice.pick(['a', 'r', '']) },
    { index: 'tag_bin', termRegex: 'e[dr]' },
    { index: 'size_int', gte: size, lt: size + dice.below(SIZES) },
    { index: 'size_int', gt: size, lte: undefined },
    { index: 'wide_int', lte: drawWideInteger(dice) },
    { index: '$key', lte: drawKey() },
    { index: '$bucket' },
  ]);
}

export function drawFilter(dice: Dice): Filter {
  const colour = dice.pick(COLOURS);
  if (dice.chance(0.4)) {
    return dice.pick<Filter>([
      { 'value.tags': colour },
      { 'value.tags': { $size: dice.below(3) } },
      { 'value.tags': { $all: [colour, /^[a-b]/] } },
      { 'value.tags': { $elemMatch: { $gte: colour, $lt: 'red' } } },
      { 'value.tags': { $in: [[], [colour], /É$/i] } },
      { 'value.parts': { $elemMatch: { size: { $mod: [2, 0] } } } },
      { 'value.box': { $in: [null, { depth: drawSize(dice) }] } },
      { 'value.size': { $type: 'number' }, 'value.colour': /^[^\sb]\w+.$/ },
    ]);
  }
  return dice.pick<Filter>([
    { 'value.size': { $gte: drawSize(dice) } },
    { 'value.colour': { $nin: [dice.pick(COLOURS), dice.pick(COLOURS)] } },
    { 'value.box.depth': { $exists: dice.chance(0.5) } },
    { key: { $in: ['k0', 'k1', 'k2'] }, 'value.size': { $ne: drawSize(dice) } },
    { $nor: [{ 'value.colour': { $gt: dice.pick(COLOURS) } }, { 'value.size': { $lte: drawSize(dice) } }] },
    { 'value.colour': { $not: { $regex: dice.pick(['^a', 'e[dr]', '(ros|blu).+$']) } } },
    { $or: [{ 'value.colour': dice.pick(COLOURS) }, { 'value.size': { $lt: drawSize(dice) } }] },
  ]);
}
