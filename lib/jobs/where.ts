import { compileFilter } from '../filter/match.js';
import { matches } from '../index/expression.js';
import { type Compose, composer } from '../kv/intent.js';
import { type Update, updated } from '../kv/update.js';
import { writeObject } from '../kv/write.js';
import { reissue } from '../object/change.js';
import { entriesIn, type StoredObject } from '../object/record.js';
import type { Selection } from '../vnode/spec.js';
import type { Walker } from './walk.js';

/** What `updateWhere` and `deleteWhere` are to do. Without functions it is plain JSON. */
export interface WhereOrder {
  readonly selection: Selection;
  /** Undefined for a delete. */
  readonly update?: Update | undefined;
}

/** Changes each matching object once. The job's id goes into the record with the change, so a retry or a restart can tell. */
export function runWhere(walker: Walker, { selection, update }: WhereOrder): Promise<void> {
  const { where, filter, encoding } = selection;
  const job = walker.state.id;
  const passes = filter && compileFilter(filter);
  return walker.walk(
    selection,
    async (call, address, isRetry) => {
      const decide = (live: StoredObject | undefined, now: number): Compose | undefined => {
        // What an earlier attempt left may be on too few replicas.
        if (live ? live.jobs.includes(job) : isRetry && !update) return (stamp) => reissue(live, stamp);
        if (!live || !matches(where, entriesIn(live), address.key) || (passes && !passes(address.key, live, encoding)))
          return;
        return composer(call, address, live, update ? { ...updated(call, address, live, update, now), job } : {});
      };
      return (await writeObject(call, address, { needsStored: true, decide }, walker.durability))
        ? 'changed'
        : 'passed';
    },
    true,
  );
}
