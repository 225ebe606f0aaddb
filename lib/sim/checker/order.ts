// Checks that one key is linearizable. On the way it learns what its updates and jobs can have stored, which the checks
// of queries need.
import type { Anomaly, RecordedContent, RecordedJob, RecordedPut } from '../history.js';
import { anomalyOf, type Finding, keyOf } from './anomalies.js';
import type { Declarations } from './declarations.js';
import { linearize, type SearchStep, type Violation } from './linearize.js';
import { CannotJudge } from './operators.js';
import { isFields } from './paths.js';
import type { Observation } from './reads.js';
import { type Outcome, Register, setsExpiry, type State } from './register.js';
import { getOrAdd } from './search.js';
import { type Bytes, showValue, toJson } from './terms.js';
import type { Expiry, Write } from './timeline.js';

export interface Ordering {
  /** The key's writes, with its updates and jobs as the puts and deletes that they can have been. */
  readonly writes: readonly Write[];
  readonly anomaly?: Anomaly;
  readonly isUnjudged?: boolean;
}

export interface KeyCalls {
  readonly key: Bytes;
  /** These are the checker's own copies. `checkOrder` sets on them the expiries that they turn out to have. */
  readonly writes: readonly Write[];
  readonly observations: readonly Observation[];
  readonly jobs: readonly RecordedJob[];
}

type KeyStep = SearchStep & {
  readonly call: Write | RecordedJob | Observation['call'];
  readonly shown?: readonly RecordedContent[];
};

const SHOWN_STATES_MAX = 3;

export function checkOrder(calls: KeyCalls, declarations: Declarations): Ordering {
  const { key, writes, observations, jobs } = calls;
  const register = new Register(key, writes, jobs, declarations);
  const seen = new Map<Write | RecordedJob, Outcome[]>();
  const observer =
    (call: Write | RecordedJob) =>
    (outcome: Outcome): void =>
      void getOrAdd(seen, call, () => []).push(outcome);
  const steps: KeyStep[] = [
    ...observations.map((observation) => ({
      call: observation.call,
      shown: observation.siblings,
      isOptional: false,
      isPure: !register.isTracked(observation.call.id),
      apply: (state: State) => register.read(state, observation),
    })),
    ...writes.flatMap((write) => stepsOfWrite(register, write, dependsOnState(write) ? observer(write) : undefined)),
    ...jobs.flatMap((job) => {
      const apply: SearchStep['apply'] = (state) => register.visit(state, job);
      const visit = { call: job, isOptional: job.outcome === 'unknown', apply, observe: observer(job) };
      return mayBeRecreated(calls, job) ? [visit, { ...visit, isOptional: true, lapses: !visit.isOptional }] : visit;
    }),
  ];
  try {
    const violation = linearize(steps);
    if (violation) return { writes: withoutResults(calls), anomaly: explain(calls, violation) };
  } catch (error) {
    if (!(error instanceof CannotJudge)) throw error;
    return { writes: withoutResults(calls), isUnjudged: true };
  }
  const { partition } = register;
  return {
    writes: [
      ...writes.flatMap((write) =>
        dependsOnState(write) ? resolved(write as RecordedPut, seen.get(write) ?? []) : write,
      ),
      ...jobs.flatMap((job) => writesOfJob(job, { key: keyOf(key), partition }, seen.get(job) ?? [])),
    ],
  };
}

/** A job changes each object once. A key that goes and is put again while it runs has a new object, which it may change too. */
function mayBeRecreated({ writes, jobs }: KeyCalls, job: RecordedJob): boolean {
  const begun = [...writes, ...jobs].filter(({ start, outcome }) => start < job.end && outcome !== 'not-applied');
  const during = begun.filter(({ end, outcome }) => end > job.start || outcome === 'unknown');
  const mayGo =
    begun.some(setsExpiry) || during.some((one) => one.kind === 'delete' || (one.kind === 'job' && one.deletes));
  return mayGo && during.some(({ kind }) => kind === 'put');
}

function dependsOnState(write: Write): boolean {
  return write.kind === 'put' && write.outcome !== 'not-applied' && Boolean(write.update ?? write.keepsExpiry);
}

function stepsOfWrite(register: Register, write: Write, observe: SearchStep['observe']): KeyStep[] {
  const { outcome, error, condition, allowMult, contextFrom, kind } = write;
  if (outcome === 'not-applied') {
    const apply: SearchStep['apply'] = (state) => register.refuse(state, write);
    return error === 'CONDITION_FAILED' ? [{ call: write, isOptional: false, isPure: true, apply }] : [];
  }
  const update = kind === 'put' ? write.update : undefined;
  const isUnconditional = !(condition ?? write.if ?? update);
  const isOptional = outcome === 'unknown';
  const isAlike = isOptional && update?.$inc && !update.ttlMs && !write.if;
  return [
    {
      call: write,
      shown: update && [write as RecordedPut],
      isOptional,
      isUnconditional,
      isBlind: isUnconditional && !observe && (!allowMult || (kind === 'delete' && contextFrom === undefined)),
      equivalenceKey: isAlike ? toJson(update) : undefined,
      apply: (state) => register.write(state, write),
      observe,
    },
  ];
}

/** The distinct results of the outcomes: a content with the bounds of its expiry, or undefined for a delete. */
function resultsOf(outcomes: readonly Outcome[]): ((RecordedContent & { expiry: Expiry }) | undefined)[] {
  const results = new Map<string | undefined, (RecordedContent & { expiry: Expiry }) | undefined>();
  for (const { state } of outcomes.filter(({ wrote }) => wrote)) {
    const held = state.at(-1);
    const signature = held?.content.signature;
    const [earliest, latest] = results.get(signature)?.expiry ?? [Infinity, -Infinity];
    const expiry = held && ([Math.min(earliest, held.expiry[0]), Math.max(latest, held.expiry[1])] as const);
    results.set(signature, held && { value: held.recorded.value, indexes: held.recorded.indexes, expiry: expiry! });
  }
  return [...results.values()];
}

function resolved(write: RecordedPut, outcomes: readonly Outcome[]): Write[] {
  const results = resultsOf(outcomes);
  if (write.update && write.outcome === 'unknown')
    return results.map((result) => ({ ...write, ...result, isOpaque: false }));
  // The write is changed in place, because other writes refer to this very object as the source of their contexts.
  return [Object.assign(write, { expiry: results[0]?.expiry })];
}

function writesOfJob(
  job: RecordedJob,
  location: Pick<Write, 'key' | 'partition'>,
  outcomes: readonly Outcome[],
): Write[] {
  const { id, bucket, start, end, startMs, endMs } = job;
  const results = resultsOf(outcomes);
  const isCertain = job.outcome === 'acknowledged' && results.length === 1 && outcomes.every(({ wrote }) => wrote);
  const outcome = isCertain ? job.outcome : 'unknown';
  const common = { id, bucket, start, end, startMs, endMs, ...location, outcome } as const;
  return results.map((result) => (result ? { ...common, kind: 'put', ...result } : { ...common, kind: 'delete' }));
}

/** The writes to assume when no order was found: a job, or an update that failed, may have done anything to the key. */
function withoutResults({ key, writes, jobs }: KeyCalls): Write[] {
  const expiring = [...writes, ...jobs].some(setsExpiry) ? writes.filter(dependsOnState) : [];
  for (const write of expiring) Object.assign(write, { expiry: [-Infinity, Infinity] });
  const ofJobs = jobs.map(({ id, bucket, start, end, deletes }): Write => {
    const common = { id, bucket, start, end, key: keyOf(key), outcome: 'unknown', allowMult: 'unknown' } as const;
    return deletes
      ? { ...common, kind: 'delete' }
      : { ...common, kind: 'put', value: undefined, indexes: {}, isOpaque: true };
  });
  return [...writes, ...ofJobs];
}

function explain({ key, writes, jobs }: KeyCalls, { step, states }: Violation): Anomaly {
  const { call, shown } = step as KeyStep;
  const show = (siblings: readonly RecordedContent[]): string =>
    siblings.map(({ value }) => showValue(value)).join(' and ') || 'nothing';
  const listed = [...new Set(states.map((state) => show(state.map(({ recorded }) => recorded))))];
  const held =
    listed.slice(-SHOWN_STATES_MAX).join(' or ') + (listed.length > SHOWN_STATES_MAX ? ', among others' : '');
  const did = shown ? `gave ${show(shown)}` : call.error ? `failed with ${call.error}` : 'was acknowledged';
  const isCondition = 'outcome' in call && call.kind !== 'job' && !shown;
  const others = [...writes, ...jobs].filter(({ start, outcome }) => start < call.end && outcome !== 'not-applied');
  const finding: Finding = {
    kind: isCondition ? 'broken-condition' : (miscount(step as KeyStep, states, others) ?? 'not-linearizable'),
    text: `${did}, which no order of the calls explains, with its entries and expiry: the key held ${held}`,
    others: others.sort((one, other) => other.start - one.start).slice(0, SHOWN_STATES_MAX),
  };
  return anomalyOf(call, keyOf(key), finding);
}

/** On a key that is only ever increased, a total says whether an increment was lost or repeated. */
function miscount(
  { call, shown }: KeyStep,
  states: readonly State[],
  earlier: readonly (Write | RecordedJob)[],
): Finding['kind'] | undefined {
  const increments = earlier.map((one) => (one as RecordedPut).update?.$inc ?? (one as RecordedPut).increments);
  if (!shown || increments.length === 0 || increments.includes(undefined)) return undefined;
  const fields = [...new Set(increments.flatMap((one) => Object.keys(one!)))];
  const totalOf = (value: unknown): number =>
    fields.reduce((sum, field) => sum + Number((isFields(value) && value[field]) || 0), 0);
  const own = call.kind === 'put' ? totalOf(call.update?.$inc) : 0;
  const most = Math.max(...states.map(([held]) => totalOf(held?.recorded.value))) + own;
  return totalOf(shown[0]?.value) > most ? 'repeated-update' : 'lost-update';
}
