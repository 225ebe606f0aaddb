// Notes are the props of Riak's that the library has no name for. Each is kept among the bucket's props as JSON text,
// so it is saved, inherited from the type and reset as they are.
import { RIAK_PREFIX } from '../../metadata/props.js';
import type { BucketProps } from '../../ringdex.js';
import type { RiakProps } from './types.js';

export function notesIn(props: BucketProps): RiakProps {
  const kept = Object.entries(props).filter(([name]) => name.startsWith(RIAK_PREFIX));
  return Object.fromEntries(kept.map(([name, text]) => [name.slice(RIAK_PREFIX.length), JSON.parse(text as string)]));
}

export function noteIn(props: BucketProps, name: string): unknown {
  const text = props[`${RIAK_PREFIX}${name}`];
  return text === undefined ? undefined : JSON.parse(text);
}

export function asProps(notes: ReadonlyMap<string, unknown>): Partial<BucketProps> {
  return Object.fromEntries(Array.from(notes, ([name, value]) => [RIAK_PREFIX + name, JSON.stringify(value)]));
}
