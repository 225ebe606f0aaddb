import { runChild } from '../child.js';
import type { Suite, TableRow } from '../suite.js';
import { type Costs, cases } from './growth-cases.js';

const runner = new URL('growth-runner.js', import.meta.url);
const standardObjects = 100_000;
const ratioMax = 15;

/** Each case at a size and at ten times that size, in a process of its own. */
export const growth: Suite = async ({ objects, withDirectory }) => {
  const rows: TableRow[] = [];
  for (const [name, { size: standard, isFixed, prepare }] of Object.entries(cases)) {
    const size = isFixed ? standard : Math.ceil((standard * objects) / standardObjects);
    const measure = (at: number): Promise<Costs> =>
      withDirectory(async (dir) => {
        await prepare?.(at, dir);
        return runChild<Costs>(runner, name, at, dir);
      });
    const [small, large] = [await measure(size), await measure(size * 10)];
    for (const [unit, cost] of Object.entries(small)) {
      const ratio = large[unit]! / cost;
      const verdict = ratio <= ratioMax ? 'met' : 'missed';
      rows.push({
        case: name,
        size,
        cost: unit,
        'at size': cost,
        'at ten times': large[unit]!,
        ratio,
        target: verdict,
      });
    }
  }
  return [{ title: `Growth: the target is a ratio of at most ${ratioMax}`, rows }];
};
