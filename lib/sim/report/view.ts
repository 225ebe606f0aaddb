import type { Call } from '../checker/validate.js';
import type { RecordedEvent } from '../history.js';
import type { Run } from '../types.js';

/** A run, sorted into what the parts of the report draw. */
export interface RunView {
  readonly calls: readonly Call[];
  readonly events: readonly RecordedEvent[];
  /** Every node that the run ever had, in natural order. */
  readonly nodes: readonly string[];
  /** The ring's owners over time, as positions in `nodes`. */
  readonly rings: readonly { readonly fromMs: number; readonly owners: readonly number[] }[];
  readonly endMs: number;
  /**
   * The ids of the calls that showed an anomaly. `involved` adds those of all the other calls that an anomaly names.
   */
  readonly anomalous: ReadonlySet<number>;
  readonly involved: ReadonlySet<number>;
}

export function viewOf({ history, anomalies }: Run): RunView {
  const events = history.filter((entry) => entry.kind === 'event');
  const names = new Set(events.flatMap((event) => [...event.nodes, ...new Set(event.owners)]));
  const nodes = [...names].sort(new Intl.Collator('en', { numeric: true }).compare);
  return {
    calls: history.filter((entry) => entry.kind !== 'event'),
    events,
    nodes,
    rings: events.flatMap(({ startMs, owners }) =>
      owners ? [{ fromMs: startMs, owners: owners.map((owner) => nodes.indexOf(owner)) }] : [],
    ),
    endMs: history.reduce((latest, { endMs = 0 }) => Math.max(latest, endMs), 1),
    anomalous: new Set(anomalies.flatMap(({ calls }) => calls.slice(0, 1))),
    involved: new Set(anomalies.flatMap(({ calls }) => calls)),
  };
}

const COLORS = '#3b74c4 #e39a2d #3f9b6e #8f63c2 #35a7b8 #c96a9c #8a8f2e #9c6b4a #5f6f86 #7f9cf0'.split(' ');

export function colorOf(node: number): string {
  return COLORS[node % COLORS.length]!;
}
