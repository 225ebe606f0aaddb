import type { AnyQuery, Condition, Expression, Filter } from '../api/query-types.js';
import type { Dice } from './dice.js';

export const COLOURS = ['amber', 'aqua', 'blue', 'red', 'rosé'];
const SIZES = 12;
/** Every ring has at least these partitions. */
const PARTITIONS = [0, 1, 2, 3, 4, 5, 6, 7];

export function drawSize(dice: Dice): number {
  return dice.below(SIZES) - 3;
}

/** Half are one condition, and the rest draw on every other option. */
export function drawQuery(dice: Dice, drawKey: () => string): AnyQuery {
  const paging = {
    ...(dice.chance(0.4) && { limit: dice.between(1, 8) }),
    ...(dice.chance(0.25) && { reverse: true }),
  };
  if (dice.chance(0.5)) return { ...drawCondition(dice, drawKey), ...paging };
  return {
    ...drawExpression(dice, drawKey, 2),
    ...paging,
    ...(dice.chance(0.25) && { filter: drawFilter(dice) }),
    ...(dice.chance(0.2) && { distinct: true }),
    ...(dice.chance(0.25) && { values: true }),
    ...(dice.chance(0.2) && { order: 'any' }),
    ...(dice.chance(0.1) && { keys: [drawKey(), drawKey(), drawKey()] }),
    ...(dice.chance(0.1) && { partitions: PARTITIONS.filter(() => dice.chance(0.5)) }),
    // A slow query reads in small rounds, and so meets faults halfway.
    ...(dice.chance(0.06) && { recordsPerSecond: 40 }),
  };
}

function drawExpression(dice: Dice, drawKey: () => string, depth: number): Expression {
  const part = (): Expression => drawExpression(dice, drawKey, depth - 1);
  switch (depth === 0 ? 'one' : dice.weighted({ one: depth === 2 ? 4 : 12, and: 2, or: 2, not: 1 })) {
    case 'and':
      return { and: [part(), part()] };
    case 'or':
      return { or: [part(), part()] };
    case 'not':
      return { not: part() };
    case 'one':
      return drawCondition(dice, drawKey);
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
    { index: 'size_int', gt: size },
    { index: '$key', lte: drawKey() },
    { index: '$bucket' },
  ]);
}

function drawFilter(dice: Dice): Filter {
  return dice.pick<Filter>([
    { 'value.size': { $gte: drawSize(dice) } },
    { 'value.colour': { $nin: [dice.pick(COLOURS), dice.pick(COLOURS)] } },
    { $or: [{ 'value.colour': dice.pick(COLOURS) }, { 'value.size': { $lt: drawSize(dice) } }] },
  ]);
}
