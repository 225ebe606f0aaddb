// A naive model of one key: what each call does to it, if calls happen one at a time.
import type {
  RecordedChange,
  RecordedContent,
  RecordedDelete,
  RecordedIndexes,
  RecordedJob,
  RecordedPut,
} from '../history.js';
import type { Declarations } from './declarations.js';
import { all, any, passesFilter, type Truth } from './filter.js';
import { applyOperators, CannotJudge, REFUSED } from './operators.js';
import { termsOfRows } from './query-model.js';
import type { Observation } from './reads.js';
import { getOrAdd } from './search.js';
import { type Bytes, compareTerms, type Content, contentOf, signatureOf, termOf } from './terms.js';
import { type Expiry, expiryOf, type Interval, type Sibling, type Write } from './timeline.js';

/** One sibling. A context is known by the id of the call that returned it. */
export interface ModelSibling {
  readonly recorded: RecordedContent;
  readonly content: Content;
  readonly expiry: Expiry;
  /** No sibling was written after this one. The order of the others is not kept, so that fewer states differ. */
  readonly isNewest: boolean;
  /** The contexts that cover this sibling. */
  readonly knownTo: readonly number[];
  /** The contexts in which this sibling was the newest, which is what `ifUnchanged` tests. */
  readonly newestFor: readonly number[];
}

/** A key's siblings. One that has just been written comes last. */
export type State = readonly ModelSibling[];

export interface Outcome {
  readonly state: State;
  /** False if the call only read. */
  readonly wrote: boolean;
}

const NEVER: Expiry = [Infinity, Infinity];
const ANY_TIME: Expiry = [-Infinity, Infinity];

export class Register {
  readonly partition: number | undefined;
  /** The contexts that some write depends on. No others are tracked, so that fewer states differ. */
  readonly #contexts: ReadonlySet<number | undefined>;
  readonly #hasExpiries: boolean;
  readonly #contents = new WeakMap<RecordedContent, Content>();

  constructor(
    private readonly key: Bytes,
    writes: readonly Write[],
    jobs: readonly RecordedJob[],
    private readonly declarations: Declarations,
  ) {
    this.partition = writes.find(({ partition }) => partition !== undefined)?.partition;
    const depending = writes.filter(({ condition, allowMult }) => condition === 'ifUnchanged' || allowMult);
    this.#contexts = new Set(depending.map(({ contextFrom }) => contextFrom));
    this.#hasExpiries = [...writes, ...jobs].some(setsExpiry);
  }

  isTracked(id: number): boolean {
    return this.#contexts.has(id);
  }

  read(state: State, { call, siblings }: Observation): Outcome[] {
    const expires = (call.kind === 'get' && call.expires) || [];
    const unseen = [...state];
    for (const [at, shown] of siblings.entries()) {
      const { signature } = this.#contentOf(shown);
      const found = unseen.findIndex((held) => held.content.signature === signature && agrees(held, expires[at]));
      if (found < 0) return [];
      unseen.splice(found, 1);
    }
    if (unseen.length > 0) return [];
    if (!this.isTracked(call.id)) return [{ state, wrote: false }];
    return [{ state: state.map((held) => this.#marked(held, call.id)), wrote: false }];
  }

  /** A write that was refused for its condition must have met a state in which that condition can fail. */
  refuse(state: State, write: Write): Outcome[] {
    return this.#holds(state, write) === true ? [] : [{ state, wrote: false }];
  }

  write(state: State, write: Write): Outcome[] {
    if (this.#holds(state, write) === false) return [];
    const states =
      write.kind === 'put' && write.update ? this.#update(state, write, write.update) : this.#replace(state, write);
    return states.map((next) => ({ state: next, wrote: true }));
  }

  /** A job tests the object at one moment, and changes it then if it matches. */
  visit(state: State, job: RecordedJob): Outcome[] {
    const passed = { state, wrote: false };
    const rows = this.declarations.cover(job) ? termsOfRows(job.query, this.key, this.#asSiblings(state)) : undefined;
    if (state.length === 0 || rows?.length === 0) return [passed];
    const update = job.update ?? (job.increments && { $inc: job.increments });
    if (!job.deletes && !update) throw new CannotJudge('the job does not say what it changes');
    const states = update ? this.#changed(state, update, job) : [[]];
    return [...states.map((next) => ({ state: next, wrote: true })), ...(rows ? [] : [passed])];
  }

  #holds(state: State, write: Write): Truth {
    const { condition, contextFrom, if: filter } = write;
    const update = write.kind === 'put' ? write.update : undefined;
    if (update && state.length === 0) return update.upsert !== undefined;
    if (condition === 'ifAbsent' && state.length > 0) return false;
    const isUnchanged = contextFrom === undefined ? undefined : isUnchangedSince(state, contextFrom);
    const truths = [condition === 'ifUnchanged' ? isUnchanged : true, filter ? this.#passes(state, filter) : true];
    return all(truths);
  }

  #passes(state: State, filter: NonNullable<Write['if']>): Truth {
    // A missing key is tested as an object with no fields, not even a key.
    if (state.length === 0 && JSON.stringify(filter).includes('"key"')) return undefined;
    const tested = state.length > 0 ? state : [this.#held({ value: {}, indexes: {} }, NEVER)];
    const truths = this.#asSiblings(tested).map((sibling) => passesFilter(filter, this.key, sibling));
    return any(truths);
  }

  #replace(state: State, write: RecordedPut | RecordedDelete): State[] {
    const { allowMult = false, contextFrom, kind } = write;
    if (write.kind === 'put' && write.isOpaque) throw new CannotJudge('the write does not say what it stored');
    const unknownToIt = state.filter(({ knownTo }) =>
      contextFrom === undefined ? kind === 'put' : !knownTo.includes(contextFrom),
    );
    const survivals = allowMult === 'unknown' ? [[], unknownToIt] : [allowMult ? unknownToIt : []];
    return survivals.flatMap((left) => {
      if (write.kind === 'delete') return [left];
      const expiry = write.keepsExpiry ? this.#kept(state.filter((held) => !left.includes(held))) : expiryOf(write);
      // A context from before the object had an expiry keeps none.
      const mayKeepNone = write.keepsExpiry && write.condition !== 'ifUnchanged' && expiry[1] < Infinity;
      const older = left.map((held) => ({ ...held, isNewest: false }));
      older.sort((one, other) => compareTerms(one.content.signature, other.content.signature));
      return (mayKeepNone ? [expiry, NEVER] : [expiry]).map((one) => [
        ...older,
        this.#marked(this.#held(write, one), write.id),
      ]);
    });
  }

  /** The expiry that a put inherits. With nothing to replace it comes from the context, which the history lacks. */
  #kept(replaced: State): Expiry {
    if (replaced.length === 0) return this.#hasExpiries ? ANY_TIME : NEVER;
    const latest = (end: 0 | 1): number => Math.max(...replaced.map(({ expiry }) => expiry[end]));
    return [latest(0), latest(1)];
  }

  #update(state: State, write: RecordedPut, update: RecordedChange): State[] {
    const start = state.length > 0 ? state : [this.#held({ value: update.upsert, indexes: {} }, expiryOf(write))];
    const shown = write.outcome === 'acknowledged' ? this.#contentOf(write).signature : undefined;
    return this.#changed(start, update, write)
      .filter(([held]) => shown === undefined || (held!.content.signature === shown && agrees(held!, write.expires)))
      .map(([held]) => [this.#marked(held!, write.id)]);
  }

  /** An object with several siblings cannot be updated. */
  #changed([old, other]: State, update: RecordedChange, call: Interval): State[] {
    if (other) return [];
    const expiry =
      update.ttlMs === undefined
        ? old!.expiry
        : expiryOf({ ...call, ttlMs: update.ttlMs ?? undefined, expiry: undefined });
    return changed(old!.recorded, update).map((next) => [this.#held(this.declarations.complete(next), expiry)]);
  }

  #contentOf(recorded: RecordedContent): Content {
    return getOrAdd(this.#contents, recorded, () => contentOf(recorded));
  }

  #held(recorded: RecordedContent, expiry: Expiry): ModelSibling {
    return { recorded, content: this.#contentOf(recorded), expiry, isNewest: true, knownTo: [], newestFor: [] };
  }

  #marked(held: ModelSibling, id: number): ModelSibling {
    if (!this.isTracked(id)) return held;
    const withIt = (ids: readonly number[]): number[] => [...ids, id].sort((one, other) => one - other);
    return {
      ...held,
      knownTo: withIt(held.knownTo),
      newestFor: held.isNewest ? withIt(held.newestFor) : held.newestFor,
    };
  }

  #asSiblings(state: State): Sibling[] {
    return state.map(({ content }) => ({ content, write: { partition: this.partition } }) as Sibling);
  }
}

/** Once the newest sibling has gone, the model does not know which of the others is the newest. */
function isUnchangedSince(state: State, context: number): Truth {
  const newest = state.find(({ isNewest }) => isNewest);
  if (newest) return newest.newestFor.includes(context);
  return state.some(({ knownTo }) => knownTo.includes(context)) ? undefined : false;
}

export function setsExpiry(call: Write | RecordedJob): boolean {
  const { ttlMs, expiresAtMs, mayExpire, update } = call as RecordedPut;
  return Boolean(ttlMs ?? expiresAtMs ?? mayExpire ?? update?.ttlMs);
}

/** Whether the sibling can be one that a read showed with an expiry, or without. */
function agrees({ expiry: [earliest, latest] }: ModelSibling, expires: boolean | undefined): boolean {
  return expires === undefined || (expires ? earliest < Infinity : latest === Infinity);
}

/** The states that expiry may have left by some moment between two times. */
export function afterExpiry(state: State, fromMs: number, toMs: number): State[] {
  let states: State[] = [[]];
  if (state.every(({ expiry: [earliest] }) => earliest >= toMs)) return [state];
  for (const held of state) {
    const [earliest, latest] = held.expiry;
    const withIt = latest > fromMs ? states.map((others) => [...others, held]) : [];
    states = earliest < toMs ? [...withIt, ...states] : withIt;
  }
  return states;
}

type Pairs<Answer> = readonly (readonly [given: unknown, answer: Answer])[];

const answersByPairs = new WeakMap<object, Map<string, unknown[]>>();

/** Every answer that a caller's recorded function gave for this value. */
function answersTo<Answer>(pairs: Pairs<Answer>, value: unknown): Answer[] {
  const answers = getOrAdd(answersByPairs, pairs, () => {
    const byGiven = new Map<string, unknown[]>();
    for (const [given, answer] of pairs) getOrAdd(byGiven, signatureOf(given), () => []).push(answer);
    return byGiven;
  });
  return (answers.get(signatureOf(value)) ?? []) as Answer[];
}

/** The contents that an update can have made of `old`, judged by the call alone. None if it would be refused. */
function changed(old: RecordedContent, change: RecordedChange): RecordedContent[] {
  const values = change.transformed ? answersTo(change.transformed, old.value) : [applyOperators(old.value, change)];
  return values
    .filter((value) => value !== REFUSED)
    .flatMap((value) => {
      const indexes = applyIndexEdits(old.indexes, change);
      if (!change.derived) return [{ value, indexes }];
      const stale = answersTo(change.derived, old.value).flatMap(Object.keys);
      const kept = Object.fromEntries(Object.entries(indexes).filter(([name]) => !stale.includes(name)));
      return answersTo(change.derived, value).map((derived) => ({ value, indexes: { ...kept, ...derived } }));
    });
}

function applyIndexEdits(
  old: RecordedIndexes,
  { addIndexes = {}, removeIndexes = {}, clearIndexes = [] }: RecordedChange,
): RecordedIndexes {
  const names = new Set([...Object.keys(old), ...Object.keys(addIndexes)]);
  return Object.fromEntries(
    Array.from(names, (name) => {
      const removed = removeIndexes[name]?.map(termOf) ?? [];
      const left = clearIndexes.includes(name)
        ? []
        : (old[name] ?? []).filter((term) => !removed.includes(termOf(term)));
      return [name, [...left, ...(addIndexes[name] ?? [])]];
    }),
  );
}
