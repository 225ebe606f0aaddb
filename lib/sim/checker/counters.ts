import type { Anomaly, RecordedJob, RecordedPut } from '../history.js';
import type { Declarations } from './declarations.js';
import type { Sighting } from './gets.js';
import { isFields } from './meaning.js';
import { anomalyOf } from './report.js';
import type { Interval, Write } from './timeline.js';

/** Keeps a check that compares each read with each write quick. */
const WRITES_MAX = 2000;

/**
 * Checks a key that only ever had fields increased, by updates and jobs. A read must show every increment that was
 * acknowledged before it, and none twice.
 */
export function checkCounters(
  writes: readonly Write[],
  jobs: readonly RecordedJob[],
  sightings: readonly Sighting[],
  declarations: Declarations,
): Anomaly[] {
  const applied = writes.filter(({ outcome }) => outcome !== 'not-applied') as RecordedPut[];
  const steps = [...applied, ...jobs];
  if (applied.length === 0 || steps.length > WRITES_MAX || !steps.every(({ increments }) => increments)) return [];
  const isDone = (step: (typeof steps)[number], { start }: Interval): boolean =>
    step.outcome === 'acknowledged' && step.end < start;
  const sum = (some: typeof steps, field: string): number =>
    some.reduce((total, { increments }) => total + (increments![field] ?? 0), 0);
  // Fields only grow, so a key that was over a job's lower bound as it began matched throughout.
  const certainlyMatched = (job: RecordedJob): boolean => {
    const before = applied.filter((write) => isDone(write, job));
    const { index = '', gte, ...others } = job.query;
    if (before.length === 0 || Object.keys(others).length > 0) return false;
    const field = declarations.pathOf(index);
    if (index === '$bucket' || field === undefined) return index === '$bucket';
    return typeof gte === 'number' && sum(before, field) >= Math.max(gte, 1) && declarations.cover(job);
  };
  const binding = [...applied, ...jobs.filter(certainlyMatched)];
  const results = applied
    .filter(({ outcome }) => outcome === 'acknowledged')
    .map((call) => ({ call, siblings: [call], vnodes: [] }));
  const fields = [...new Set(steps.flatMap(({ increments }) => Object.keys(increments!)))];
  return [...sightings, ...results].flatMap(({ call, siblings: [first], vnodes }) =>
    fields.flatMap((field) => {
      const least = sum(
        binding.filter((step) => step === call || isDone(step, call)),
        field,
      );
      const most = sum(
        steps.filter(({ start }) => start < call.end),
        field,
      );
      const found = Number((isFields(first?.value) && first.value[field]) || 0);
      if (found >= least && found <= most) return [];
      const text = `found ${field} at ${found}, where the increments allow from ${least} to ${most}`;
      return [anomalyOf(call, call.key, { kind: found < least ? 'lost-update' : 'repeated-update', text, vnodes })];
    }),
  );
}
