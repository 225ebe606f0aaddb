import { hasFailed } from '../failures.js';
import { xOf } from './scale.js';
import { colorOf, type Survey } from './survey.js';
import { type Call, clip, duration, fieldsOf, headingOf } from './words.js';

/** Characters of a field. The longer the run, the fewer each call gets, unless it is involved in an anomaly. */
const FIELD_LENGTH = { min: 80, max: 20_000, run: 8_000_000 };

/** A tuple, since field names would be a third of a long run's file. The page's script unpacks it in this order. */
type PageCall = readonly [
  id: number,
  heading: string,
  result: string,
  state: 'answered' | 'failed' | 'anomalous',
  x: number,
  ring: number,
  vnodes: readonly number[] | null,
  fields: readonly (readonly [name: string, text: string])[],
];

export interface PageData {
  readonly nodes: readonly { readonly name: string; readonly color: string }[];
  readonly rings: readonly (readonly number[])[];
  readonly calls: readonly PageCall[];
  /** The call that is chosen at first. */
  readonly first: number | undefined;
}

function vnodesOf(call: Call): readonly number[] | null {
  if (call.kind === 'inspect') return call.copies.map(({ vnode }) => vnode);
  return ('vnodes' in call && call.vnodes) || null;
}

/** All that the page's script shows, as finished text. */
export function pageData({ calls, nodes, rings, endMs: runEndMs, witnesses, involved }: Survey): PageData {
  const share = Math.min(FIELD_LENGTH.max, Math.max(FIELD_LENGTH.min, FIELD_LENGTH.run / calls.length));
  const pack = (call: Call): PageCall => {
    const { id, startMs = 0, endMs = startMs } = call;
    const length = involved.has(id) ? FIELD_LENGTH.max : share;
    // A query that planned again was answered by the ring as it stood at the end.
    const ring = rings.findLastIndex(({ fromMs }) => fromMs <= endMs);
    return [
      id,
      clip(headingOf(call), Math.max(length, 300)),
      `at ${(startMs / 1000).toFixed(3)} s, ${call.error ?? 'answered'} in ${duration(endMs - startMs)}`,
      witnesses.has(id) ? 'anomalous' : hasFailed(call) ? 'failed' : 'answered',
      Math.round(xOf(startMs, runEndMs)),
      Math.max(0, ring),
      vnodesOf(call),
      fieldsOf(call, length),
    ];
  };
  return {
    nodes: nodes.map((name, place) => ({ name, color: colorOf(place) })),
    rings: rings.map(({ owners }) => owners),
    calls: calls.map(pack),
    first: [...witnesses][0] ?? (calls.find((call) => call.kind === 'query' && call.vnodes) ?? calls[0])?.id,
  };
}
