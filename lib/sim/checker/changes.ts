// What an update makes of a value and its entries, worked out from the call alone.
import type { RecordedChange, RecordedContent, RecordedIndexes } from '../history.js';
import { isFields, stepsOf } from './meaning.js';
import { signatureOf, termOf } from './terms.js';

/** Thrown where the history does not say enough, or the search would take too long. */
export class CannotJudge extends Error {}

type Fields = Record<string, unknown>;
type Pairs<Answer> = readonly (readonly [given: unknown, answer: Answer])[];

const REFUSED = Symbol('refused');
const answersByPairs = new WeakMap<object, Map<string, unknown[]>>();

/** All that a function answered when it was given this value. */
function answersTo<Answer>(pairs: Pairs<Answer>, value: unknown): Answer[] {
  if (!answersByPairs.has(pairs)) {
    const answers = new Map<string, unknown[]>();
    for (const [given, answer] of pairs)
      answers.set(signatureOf(given), [...(answers.get(signatureOf(given)) ?? []), answer]);
    answersByPairs.set(pairs, answers);
  }
  return (answersByPairs.get(pairs)!.get(signatureOf(value)) ?? []) as Answer[];
}

/** The contents that the change can have made of this one. There are none if it would have been refused. */
export function changed(old: RecordedContent, change: RecordedChange): RecordedContent[] {
  const values = change.transformed ? answersTo(change.transformed, old.value) : [operated(old.value, change)];
  return values
    .filter((value) => value !== REFUSED)
    .flatMap((value) => {
      const indexes = edited(old.indexes, change);
      if (!change.derived) return [{ value, indexes }];
      const stale = answersTo(change.derived, old.value).flatMap(Object.keys);
      const kept = Object.fromEntries(Object.entries(indexes).filter(([name]) => !stale.includes(name)));
      return answersTo(change.derived, value).map((derived) => ({ value, indexes: { ...kept, ...derived } }));
    });
}

function edited(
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

function operated(old: unknown, { $inc = {}, $set = {}, $unset = [] }: RecordedChange): unknown {
  const raise =
    (by: number) =>
    (found: unknown = 0): unknown =>
      typeof found === 'number' ? found + by : REFUSED;
  let value = old;
  for (const [path, by] of Object.entries($inc)) value = replaced(value, stepsOf(path), raise(by));
  for (const [path, to] of Object.entries($set)) value = replaced(value, stepsOf(path), () => to);
  for (const path of $unset) value = replaced(value, stepsOf(path), undefined);
  return value;
}

/** A copy in which the field at the path is replaced, or without `make` removed. */
function replaced(
  value: unknown,
  [step, ...rest]: readonly string[],
  make: ((found: unknown) => unknown) | undefined,
): unknown {
  if (step === undefined) return make?.(value);
  if (value === REFUSED) return REFUSED;
  if (Array.isArray(value)) throw new CannotJudge('an operator steps into an array');
  if (!isFields(value) && !make) return value;
  if (!isFields(value) && value !== undefined) return REFUSED;
  const fields: Fields = { ...value };
  const inner = replaced(Object.hasOwn(fields, step) ? fields[step] : undefined, rest, make);
  if (inner === REFUSED) return REFUSED;
  return Object.fromEntries(Object.entries({ ...fields, [step]: inner }).filter(([, field]) => field !== undefined));
}
