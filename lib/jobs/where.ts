import type { ByteString } from '../util/bytes.js';
import type { IndexState } from '../metadata/format.js';
import { RingdexError } from '../util/errors.js';
import { compileFilter } from '../object/match.js';
import { matches } from '../index/expression.js';
import { addressOf } from '../object/address.js';
import { type Compose, composer } from '../object/intent.js';
import { type Update, updated } from '../object/update.js';
import { writeObject } from '../kv/write.js';
import { reissue } from '../object/change.js';
import { byWallClock } from '../object/expiry.js';
import { entriesIn, type StoredObject } from '../object/record.js';
import type { Selection } from '../protocol/scan.js';
import { awaitRunningReplicas, drainAll, watchingFailures } from './failed-writes.js';
import type { Visit, Walker } from './walker.js';

/** What `updateWhere` and `deleteWhere` are to do. Without functions it is plain JSON. */
export interface WhereOrder {
  readonly selection: Selection;
  /** The declared indexes that the query stood on when the job began. Without them it would mean something else. */
  readonly declared: readonly Pick<IndexState, 'name' | 'path'>[];
  /** Undefined for a delete. */
  readonly update?: Update | undefined;
}

/** Changes each matching object once. The job's id goes into the record with the change, so a retry or a restart can tell. */
export async function runWhere(walker: Walker, { selection, declared, update }: WhereOrder): Promise<void> {
  const { where, filter, encoding } = selection;
  const job = walker.state.id;
  const passes = filter && compileFilter(filter);
  const checkDeclared = (states: readonly IndexState['state'][]): void => {
    const { indexes } = walker.control.catalog.settings(selection.bucket);
    const gone = declared.find(
      ({ name, path }) =>
        !indexes.some((index) => index.name === name && index.path === path && states.includes(index.state)),
    );
    if (gone) throw new RingdexError('INVALID_INDEX', `index ${gone.name} was dropped or changed during the job`);
  };
  checkDeclared(['ready', 'building']);
  const visit: Visit = async (call, address, isRetry) => {
    const decide = (live: StoredObject | undefined, now: number): Compose | undefined => {
      checkDeclared(['ready']);
      // What an earlier attempt left may be on too few replicas.
      if (live ? live.jobs.includes(job) : isRetry && !update) return (seqNo) => reissue(live, seqNo);
      if (
        !live ||
        !matches(where, entriesIn(live), address.key) ||
        (passes && !passes(address.key, byWallClock(live, call.control.time.offsetMs), encoding))
      )
        return;
      return composer(call, address, live, update ? { ...updated(call, address, live, update, now), job } : {});
    };
    return (await writeObject(call, address, { needsStored: true, decide }, walker.durability)) ? 'changed' : 'passed';
  };
  const strays = new Set<ByteString>();
  const note = (key: ByteString): void => {
    const { partition } = addressOf(selection.bucket, key, walker.control.placement.ringSize);
    const isAsked = selection.keys?.some(([asked]) => asked === key) ?? true;
    if (isAsked && (selection.partitions?.includes(partition) ?? true)) strays.add(key);
  };
  await watchingFailures(walker, note, async () => {
    const begunAt = walker.control.sequencer.now;
    // A node that has returned since may have shown the scan a failed write, which must then reach the others.
    const afterRead = (): Promise<void> => drainAll(walker).then(() => awaitRunningReplicas(walker, begunAt));
    await awaitRunningReplicas(walker, begunAt);
    await walker.walk(selection, visit, { needsReady: true, afterRead, strays });
  });
  checkDeclared(['ready']);
}
