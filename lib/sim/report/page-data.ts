// The data that the report's script shows.
import type { Call } from '../checker/validate.js';
import { hasFailed } from '../errors.js';
import { colorOf, type RunView } from './view.js';
import { clip, duration, fieldsOf, headingOf } from './words.js';

/** If all the fields together have more characters than this, the longest are cut, but none that an anomaly involves. */
const CHARACTERS_MAX = 32_000_000;
const FIELD_LENGTH_MIN = 80;

type Fields = readonly (readonly [name: string, text: string])[];

/** A call as a tuple, since field names would be a third of a long run's file. `SCRIPT` unpacks it in this order. */
type PageCall = readonly [
  id: number,
  kind: string,
  heading: string,
  result: string,
  state: 'answered' | 'failed' | 'anomalous',
  hasFailed: boolean,
  startMs: number,
  endMs: number,
  ring: number,
  vnodes: readonly number[] | null,
  fields: Fields,
];

export interface PageData {
  readonly endMs: number;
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

/** The length to cut fields to, so that they fit `CHARACTERS_MAX`. */
function fittingLength(fields: readonly Fields[]): number {
  const lengths = fields.flat().map(([, text]) => text.length);
  const totalAt = (most: number): number => lengths.reduce((sum, length) => sum + Math.min(length, most), 0);
  let most = CHARACTERS_MAX;
  while (most > FIELD_LENGTH_MIN && totalAt(most) > CHARACTERS_MAX) most = Math.ceil(most / 2);
  return most;
}

export function pageData({ calls, nodes, rings, endMs: runEndMs, anomalous, involved }: RunView): PageData {
  const fields = calls.map(fieldsOf);
  const lengthMax = fittingLength(fields);
  const pack = (call: Call, at: number): PageCall => {
    const { id, kind, startMs = 0, endMs = startMs } = call;
    // A query that planned again was answered by the ring as it stood at the end.
    const ring = rings.findLastIndex(({ fromMs }) => fromMs <= endMs);
    return [
      id,
      kind,
      clip(headingOf(call), Math.max(lengthMax, 300)),
      `at ${(startMs / 1000).toFixed(3)} s, ${call.error ?? 'answered'} in ${duration(endMs - startMs)}`,
      anomalous.has(id) ? 'anomalous' : hasFailed(call) ? 'failed' : 'answered',
      hasFailed(call),
      Number(startMs.toFixed(2)),
      Number(endMs.toFixed(2)),
      Math.max(0, ring),
      vnodesOf(call),
      fields[at]!.map(([name, text]) => [name, involved.has(id) ? text : clip(text, lengthMax)]),
    ];
  };
  return {
    endMs: runEndMs,
    nodes: nodes.map((name, position) => ({ name, color: colorOf(position) })),
    rings: rings.map(({ owners }) => owners),
    calls: calls.map(pack),
    first: [...anomalous][0] ?? (calls.find((call) => call.kind === 'query' && call.vnodes) ?? calls[0])?.id,
  };
}
