// The mutants of the default sample that no run could fail for, because every call still ends as the docs say. A model
// read each one's code and labelled it. A mutant that changes anything but the work done for a result does not belong
// here, even if that is only a message or a status: it counts as missed.

/** A file under `lib`, part of the mutant's line as `npm run mutants` prints it, and the reason. */
type Excuse = readonly [file: string, change: string, reason: string];

/** These compute the same results. */
const EQUIVALENT: readonly Excuse[] = [
  ['vnode/entry', '(value.length) >= (EXPIRY_AT)', 'the empty text converts to 0 as well'],
  ['vnode/row-set', '(gte) > (lt)', 'a span with equal ends has no rows either way'],
  ['query/merge', '(rest.gte) <= (horizon)', 'it only assigns an equal value'],
  ['query/merge', '(head) > (best)', 'of two runs with equal heads, either may lead'],
  ['jobs/walk', "=> result.value === 'changed'»", 'a rejection has no value'],
  ['object/unpack', '0xdb => head <= 0xdb»', 'every lower type that a record can hold has been dealt with'],
  ['object/unpack', '(head) > (0xd0)', 'no record holds a negative number'],
];

/** These change only the time, memory or messages that a result takes, and the statistics that count those. */
const COST_ONLY: readonly Excuse[] = [
  ['heal/pacer', '!(ms >= 1)', 'it paces transfers'],
  ['heal/pacer', '=> wanted.size > 0»', 'it paces transfers'],
  ['heal/anti-entropy', '=> read < TICK_READ_MAX»', 'it paces anti-entropy'],
  ['query/planner', '=> version !== this.#cachedAt»', 'it bounds a cache'],
  ['query/scatter', 'call.route(false, () => true) => undefined', 'the query is planned again instead'],
  ['vnode/key-ranges', 'this.#weigh(range) => undefined', 'it counts the memory of a cache'],
  ['vnode/key-ranges', '< 0) «this.#forget(range) => undefined»', 'it sheds keys that readers check anyway'],
  ['control/exchange', '(this.#leftMs) < (0)») this.cancel()', 'a message that is given up is first sent once more'],
  ['control/network', '!(this.#health.reaches(from, node))») this.#ping', 'it finds a bad link sooner'],
];

export const EXCUSES: readonly Excuse[] = [...EQUIVALENT, ...COST_ONLY];

export function fits([file, change]: Excuse, description: string): boolean {
  return description.startsWith(`lib/${file}.ts:`) && description.includes(change);
}
