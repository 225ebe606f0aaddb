// Once a get has shown one write of a transaction, all its writes are as good as acknowledged. The checks of single keys
// then hold every later get and query to that.
import type { Anomaly, RecordedGet } from '../history.js';
import { callName } from './anomalies.js';
import { type PlainKey, putsByValue } from './key-calls.js';
import type { Call } from './validate.js';

/** For each transaction that was seen before it was acknowledged, the first get to show a value that only it wrote. */
export type Witnesses = ReadonlyMap<number | undefined, RecordedGet>;

export function findWitnesses(keys: Iterable<PlainKey>): Witnesses {
  const witnesses = new Map<number | undefined, RecordedGet>();
  for (const { gets, writes } of keys) {
    const putsOf = putsByValue(writes);
    for (const get of gets) {
      const [shown] = get.siblings!;
      const [put, rival] = shown ? putsOf(shown.value).filter(({ start }) => start < get.end) : [];
      if (put?.transaction === undefined || rival) continue;
      const knownAt = witnesses.get(put.transaction)?.end ?? (put.outcome === 'unknown' ? Infinity : put.end);
      if (get.end < knownAt) witnesses.set(put.transaction, get);
    }
  }
  return witnesses;
}

/** The same calls, with the writes of each transaction that has a witness acknowledged when that get ended. */
export function asWitnessed(calls: ReadonlyMap<number, Call>, witnesses: Witnesses): Map<number, Call> {
  const strengthen = (call: Call): Call => {
    const witness = witnesses.get(call.transaction);
    if (!witness || (call.kind !== 'put' && call.kind !== 'delete')) return call;
    return { ...call, outcome: 'acknowledged', end: Math.max(call.start, witness.end) };
  };
  return new Map(Array.from(calls, ([id, call]) => [id, strengthen(call)]));
}

/** Of the anomalies in the witnessed history, those that the plain one lacks are failures of atomicity. */
export function blameAtomicity(
  witnessed: readonly Anomaly[],
  plain: readonly Anomaly[],
  calls: ReadonlyMap<number, Call>,
  witnesses: Witnesses,
): Anomaly[] {
  const wrong = new Set(plain.map((anomaly) => anomaly.calls[0]));
  const added = witnessed
    .filter((anomaly) => !wrong.has(anomaly.calls[0]))
    .map((anomaly): Anomaly => {
      const witness = anomaly.calls.map((id) => witnesses.get(calls.get(id)!.transaction)).find(Boolean);
      const reason = `a transaction counts as acknowledged once ${witness ? callName(witness) : 'a get'} has shown part of it`;
      const involved = [...new Set([...anomaly.calls, ...(witness ? [witness.id] : [])])];
      return { ...anomaly, kind: 'not-atomic', message: `${anomaly.message}; ${reason}`, calls: involved };
    });
  return [...plain, ...added];
}
