// Lists the states of a key on which a query must be tried.
import type { RecordedQueryShape } from '../history.js';
import { isByKey, verdictsOf } from './meaning.js';
import type { Bytes } from './terms.js';
import type { Sibling, States } from './timeline.js';

/** With more siblings in doubt than this, not every set of them is listed. */
const UNCERTAIN_SIBLINGS_MAX = 5;

/** Whether `statesOf` lists every state, and not only enough of them to show each row's presence and absence. */
export function listsEveryState({ possible, certain }: States): boolean {
  return possible.length - certain.length <= UNCERTAIN_SIBLINGS_MAX || possible.every(({ write }) => !write.allowMult);
}

/** Each state is a set of siblings. Undefined means that some state is not known. */
export function statesOf(states: States, query: RecordedQueryShape, key: Bytes): Sibling[][] | undefined {
  const { possible, certain, mayBeAbsent, isOpaque } = states;
  if (isOpaque) return undefined;
  if (possible.every(({ write }) => !write.allowMult))
    return [...(mayBeAbsent ? [[]] : []), ...possible.map((one) => [one])];
  const isHealthy = listsEveryState(states);
  const seen = new Set<string>();
  const isWorthListing = (state: Sibling[]): boolean => {
    if (isHealthy) return true;
    // A row with a term rests on two siblings at most: one that has the term, and one that passes the filter.
    if (!isByKey(query)) return state.length <= certain.length + 2;
    return seen.size < seen.add(verdictsOf(query, key, state).join()).size;
  };
  const listed = [[...certain]];
  for (const sibling of possible.filter((one) => !certain.includes(one)))
    listed.push(...listed.map((state) => [...state, sibling]).filter(isWorthListing));
  return listed.filter((state) => state.length > 0 || mayBeAbsent);
}
