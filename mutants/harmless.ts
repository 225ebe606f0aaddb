// The mutants of the default sample that no run could fail for, because every call still ends as the docs say. A model
// read each one's code and labelled it. A mutant that a user could tell from the store in any other way than by timing or
// memory does not belong here, even if it changes only a message: it counts as missed.

/** Part of the mutant's line as `npm run mutants` prints it, and the reason. */
type Excuse = readonly [change: string, reason: string];

/** These compute the same results. */
const EQUIVALENT: readonly Excuse[] = [
  ['value.length > EXPIRY_AT => (value.length) >= (EXPIRY_AT)', 'the empty text converts to 0 as well'],
  ['gte >= lt => (gte) > (lt)', 'a span with equal ends has no rows either way'],
  ['rest.gte < horizon => (rest.gte) <= (horizon)', 'it only assigns an equal value'],
  ['head >= best => (head) > (best)', 'of two runs with equal heads, either may lead'],
  [
    "result.status === 'fulfilled' && result.value === 'changed' => result.value === 'changed'",
    'a rejection has no value',
  ],
  ['head === 0xc2 || head === 0xc3 => head === 0xc3', 'only the journal has booleans, and it never holds this mark'],
  ['head >= 0xd9 && head <= 0xdb => head <= 0xdb', 'every lower type that a record can hold has been dealt with'],
  ['head >= 0xd0 => (head) > (0xd0)', 'no record holds a negative number'],
];

/** These change only how long something takes, or how much memory. */
const COST_ONLY: readonly Excuse[] = [
  ['ms >= 1 => !(ms >= 1)', 'it paces transfers'],
  ['objects === 0 || now - lastRequestAt > BUSY_MS || wanted.size > 0 => wanted.size > 0', 'it paces transfers'],
  ['steps < TICK_STEPS_MAX && read < TICK_READ_MAX => read < TICK_READ_MAX', 'it paces anti-entropy'],
  ['version !== this.#cachedAt || this.#cache.size > CACHED_MAX => version !== this.#cachedAt', 'it bounds a cache'],
  [
    '(--range.changesLeft < 0) «this.#forget(range) => undefined»',
    'it sheds keys from a cache, which readers check anyway',
  ],
  ['call.route(false, () => true) => undefined', 'a stopped coordinator gets refusals, and the query is planned again'],
  ['«this.#leftMs <= 0 => (this.#leftMs) < (0)») this.cancel()', 'a message that is given up is first sent once more'],
  [
    '«this.#health.reaches(from, node) => !(this.#health.reaches(from, node))») this.#ping',
    'it finds a bad link sooner',
  ],
  ['this.#weigh(range) => undefined', 'it counts the memory of a cache'],
  [
    'Number.isInteger(value) && (value as number) ** 2 < 1e4 => Number.isInteger(value)',
    'it only lets a value that is too large be refused sooner',
  ],
];

export function excuseFor(line: string): string | undefined {
  return [...EQUIVALENT, ...COST_ONLY].find(([change]) => line.includes(change))?.[1];
}
