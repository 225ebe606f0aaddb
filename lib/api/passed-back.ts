// A put is often given the `indexes` that a read returned. Those terms keep their origin, though the object has changed
// since, or the put is a copy to another bucket.
import type { Content } from '../object/record.js';
import { isRecord } from './check.js';

/** By each array of terms that a read returned, so that a spread of `indexes` is known too. */
const readFrom = new WeakMap<object, Content>();

export function noteRead<Indexes extends object>(indexes: Indexes, sibling: Content): Indexes {
  if (/[dp]/.test(sibling.origins ?? ''))
    for (const terms of Object.values(indexes)) readFrom.set(terms as object, sibling);
  return indexes;
}

/** The siblings that these terms were read from, if some of their entries were derived or yielded. */
export function sourcesOf(indexes: unknown): Content[] {
  const sources: Content[] = [];
  for (const terms of isRecord(indexes) ? Object.values(indexes) : []) {
    const source = readFrom.get(terms as object);
    if (source && !sources.includes(source)) sources.push(source);
  }
  return sources;
}
