// Checks that transactions, gets and writes fit one order that respects real time. It adds only the orderings that every
// explanation of a read shares, so a contradiction is a real one. It does not try out the choices that remain.
import type { Anomaly, RecordedCall, RecordedGet } from '../history.js';
import { anomalyOf, callName } from './anomalies.js';
import { type PlainKey, putsByValue } from './key-calls.js';
import { CannotJudge } from './operators.js';
import { Moment, Precedence } from './precedence.js';
import { getOrAdd } from './search.js';
import { showValue } from './terms.js';
import { expiryOf, type Write } from './timeline.js';
import type { Call } from './validate.js';

/** A run of a transaction, or a plain call. All its reads and writes happen at one moment. */
class Step extends Moment {
  /** Whether its writes are known to have been applied. */
  isApplied: boolean;

  /** Without a call, it stands for the absence that every key begins with. */
  constructor(readonly call?: Call) {
    const outcome = call && 'outcome' in call ? call.outcome : 'acknowledged';
    super(call?.start ?? -Infinity, outcome === 'unknown' ? Infinity : (call?.end ?? -Infinity));
    this.isApplied = outcome === 'acknowledged';
  }
}

interface Read {
  /** A get, or a put that found its key missing. */
  readonly call: RecordedGet | Write;
  readonly step: Step;
  /** The steps whose write it may have seen. */
  sources: Step[];
  /** The key's writers that have yet to be placed before the source or after the read. */
  rivals: Step[];
}

/** Gives one anomaly at most, since after a contradiction anything would follow. */
export function checkSerializability(
  keys: readonly PlainKey[],
  calls: ReadonlyMap<number, Call>,
  unjudged: Set<number>,
): Anomaly[] {
  const steps = new Map<number, Step>();
  const stepOf = ({ id, transaction = id }: RecordedCall): Step =>
    getOrAdd(steps, transaction, () => new Step(calls.get(transaction)));
  const precedence = new Precedence();
  try {
    const reads = keys.flatMap((key) => readsOf(key, stepOf, precedence));
    reads.sort((one, other) => one.call.end - other.call.end);
    for (let isLearning = true; isLearning; ) {
      isLearning = false;
      for (const read of reads) {
        const open = read.sources.length + read.rivals.length;
        const obstacles = narrow(read, precedence);
        if (obstacles) return [explain(read, obstacles)];
        isLearning ||= read.sources.length + read.rivals.length < open;
      }
    }
  } catch (error) {
    if (!(error instanceof CannotJudge)) throw error;
    for (const { id, transaction } of keys.flatMap(({ gets }) => gets)) if (transaction !== undefined) unjudged.add(id);
  }
  return [];
}

function readsOf({ gets, writes }: PlainKey, stepOf: (call: RecordedCall) => Step, precedence: Precedence): Read[] {
  const putsOf = putsByValue(writes);
  const beginning = new Step();
  const writers = [beginning, ...writes.map(stepOf)];
  const creations = writes.filter(({ condition, outcome }) => condition === 'ifAbsent' && outcome === 'acknowledged');
  // Where a key may have expired, the put that set the expiry explains its absence.
  const mayEnd = (write: Write, { endMs = Infinity }: RecordedCall): boolean =>
    write.kind === 'delete' || expiryOf(write)[0] < endMs;
  const mayInherit = writes.some(
    (write) => write.kind === 'put' && (write.update?.ttlMs || expiryOf(write)[0] < Infinity),
  );
  const inherits = (write: Write): boolean =>
    mayInherit &&
    write.kind === 'put' &&
    Boolean(write.update ?? write.increments ?? write.keepsExpiry ?? write.isOpaque);
  return [...gets, ...creations].map((call) => {
    precedence.charge(writers.length);
    const step = stepOf(call);
    const [shown] = call.kind === 'get' ? call.siblings! : [];
    const sources = shown
      ? putsOf(shown.value).map(stepOf)
      : [beginning, ...writes.filter((write) => mayEnd(write, call) || inherits(write)).map(stepOf)];
    const isOther = (other: Step): boolean => other !== step;
    return { call, step, sources: sources.filter(isOther), rivals: writers.filter(isOther) };
  });
}

/** Learns what it can from one read. If the read cannot be explained, it returns the steps that are in the way. */
function narrow(read: Read, precedence: Precedence): Step[] | undefined {
  const { step, sources, rivals } = read;
  const passed = rivals.filter((rival) => rival.isApplied && precedence.isBefore(rival, step)).reverse();
  const replacerOf = (source: Step): Step | undefined =>
    passed.find((rival) => rival !== source && precedence.isBefore(source, rival));
  read.sources = sources.filter((source) => !precedence.isBefore(step, source) && !replacerOf(source));
  const [source, another] = read.sources;
  if (!source) return sources.slice(-1).flatMap((last) => [last, replacerOf(last) ?? last]);
  read.rivals = rivals.filter((rival) => !precedence.isBefore(step, rival));
  if (another) return undefined;
  source.isApplied = true;
  precedence.order(source, step);
  const undecided: Step[] = [];
  for (const rival of read.rivals) {
    if (rival === source || precedence.isBefore(rival, source)) continue;
    // No other write of the key comes between a read and its source.
    if (rival.isApplied && precedence.isBefore(source, rival)) {
      if (!precedence.order(step, rival)) return [source, rival];
    } else if (rival.isApplied && precedence.isBefore(rival, step)) precedence.order(rival, source);
    else undecided.push(rival);
  }
  read.rivals = undecided;
  return undefined;
}

function explain({ call, step }: Read, obstacles: readonly Step[]): Anomaly {
  const [shown] = call.kind === 'get' ? call.siblings! : [];
  const others = [...new Set(obstacles.flatMap((one) => one.call ?? []))];
  const within = call.transaction === undefined ? '' : `in ${callName(step.call!)} `;
  const given = others.length > 0 ? `, given ${others.map(callName).join(' and ')}` : '';
  const text = `${within}found ${shown ? showValue(shown.value) : 'nothing'}, which no serial order of the transactions and other calls explains${given}`;
  return anomalyOf(call, call.key, { kind: 'not-serializable', text, others: [step.call!, ...others] });
}
