// Turns a parsed filter back into the form that users write.
import { type Filter, isOperatorTest, isPlain, type Pattern, stepsOfKey } from './parse.js';
import { pathOf } from './path.js';
import { untagged } from './tagged.js';

/** A `where` that `parseWhere` would turn into this filter. `rootLength` is how many steps to take off each path. */
export function presentWhere(filter: Filter, rootLength = 1): Record<string, unknown> {
  const presented = Object.entries(filter).map(([key, test]) => {
    if (key.startsWith('$')) return [key, (test as Filter[]).map((part) => presentWhere(part, rootLength))];
    const isEquality = Object.keys(test as Filter).join() === '$eq' && !isPlain(untagged((test as Filter).$eq));
    return [pathOf(stepsOfKey(key).slice(rootLength)), isEquality ? untagged((test as Filter).$eq) : presentTest(test)];
  });
  return Object.fromEntries(presented) as Record<string, unknown>;
}

function presentTest(test: unknown): unknown {
  if (!isOperatorTest(untagged(test))) return untagged(test);
  const { $matches, $jsFlags, ...others } = test as Filter & Partial<Pattern>;
  const operand = (name: string, held: unknown): unknown => {
    if (name === '$elemMatch' && !isOperatorTest(held)) return presentWhere(held as Filter, 0);
    return Array.isArray(held) ? held.map(presentTest) : presentTest(held);
  };
  const presented = Object.fromEntries(Object.entries(others).map(([name, held]) => [name, operand(name, held)]));
  if ($matches === undefined) return presented;
  const $regex = $jsFlags === undefined ? $matches : new RegExp($matches.replace(/^\(\?[ims]+\)/, ''), $jsFlags);
  return $jsFlags !== undefined && Object.keys(others).length === 0 ? $regex : { ...presented, $regex };
}
