import { isDeepStrictEqual } from 'node:util';
import type { ByteString } from '../util/bytes.js';
import type { IndexState } from '../metadata/format.js';
import { EVERY_KEY } from '../index/condition.js';
import type { Deriver } from '../index/deriver.js';
import { fieldOfEntry } from '../index/entries.js';
import { allowingStoredPlaces } from '../index/place.js';
import { startingWith } from '../util/span.js';
import { belongsTo, wouldErase, yielded } from '../object/declared.js';
import type { Intent } from '../object/intent.js';
import { writeMapping } from './mappings.js';
import { writeObject } from '../kv/write.js';
import { checkLimit } from '../util/limits.js';
import { reissue } from '../object/change.js';
import { mappingBucket } from '../object/address.js';
import { ORIGINS, originsOf, withOrigins } from '../object/origins.js';
import type { Sibling } from '../object/record.js';
import { plainSelection } from '../protocol/scan.js';
import { awaitAgreement, drainAll, watchingFailures } from '../jobs/failed-writes.js';
import type { Visit, Walker } from '../jobs/walker.js';

/** Past this many keys to visit again, a job keeps none in the metadata, and a restart begins its pass anew. */
const REVISITS_SAVED_MAX = 1000;

/** Gives every object the entries of an index that is being built. Writes from now on have them already. */
export async function backfill(walker: Walker, index: IndexState, deriver: Deriver | undefined): Promise<void> {
  if (index.path === null && !index.lookup && !deriver) return;
  await rewriteAll(walker, index, (sibling) => {
    const hasOthers = [...originsOf(sibling)].some(
      ([entry, origin]) => fieldOfEntry(entry) === index.field && !belongsTo(index, origin),
    );
    if (hasOthers) walker.state.foundTerms = true;
    return allowingStoredPlaces([sibling], () => withIndex(sibling, index, deriver));
  });
}

/** Takes out all that a declaration has added: the entries that are its own, and then its mappings. */
export async function unindex(walker: Walker, index: IndexState): Promise<void> {
  const { state } = walker;
  if (index.path !== null && !state.isAtMappings) await rewriteAll(walker, index, (one) => withoutIndex(one, index));
  if (!state.isAtMappings) Object.assign(state, { isAtMappings: true, cursor: null });
  await dropMappings(walker, index);
}

/** It throws rather than erase a term that a writer gave. */
function withIndex(sibling: Sibling, index: IndexState, deriver: Deriver | undefined): Sibling {
  const derived = deriver?.derive(sibling.value);
  const isNamed = derived?.fields.includes(index.field) ?? index.path !== null;
  if (!isNamed && !index.isRebuild) return sibling;
  const isInField = (entry: string): boolean => fieldOfEntry(entry) === index.field;
  const wanted = new Set(derived ? derived.entries.filter(isInField) : yielded(sibling.value, [index]));
  const origins = originsOf(sibling);
  for (const [entry, origin] of origins) {
    if (!isInField(entry) || wanted.has(entry)) continue;
    if (belongsTo(index, origin) || (derived && origin === ORIGINS.derived)) origins.delete(entry);
    else if (isNamed) throw wouldErase(index);
  }
  for (const entry of wanted) if (!origins.has(entry)) origins.set(entry, derived ? ORIGINS.derived : ORIGINS.yielded);
  checkLimit('entriesMax', origins.size, 'the number of index entries');
  return withOrigins(sibling, origins);
}

function withoutIndex(sibling: Sibling, index: IndexState): Sibling {
  const kept = [...originsOf(sibling)].filter(
    ([entry, origin]) => fieldOfEntry(entry) !== index.field || !belongsTo(index, origin),
  );
  return withOrigins(sibling, new Map(kept));
}

/** Changes the entries of every object, going on from the job's cursor. */
async function rewriteAll(walker: Walker, index: IndexState, change: (sibling: Sibling) => Sibling): Promise<void> {
  const { state } = walker;
  const intent: Intent = {
    needsStored: true,
    claims: (entry) => fieldOfEntry(entry) === index.field,
    decide(live) {
      if (!live) return;
      const siblings = live.siblings.map(change);
      const isSame = siblings.every(({ entries }, at) => isDeepStrictEqual(entries, live.siblings[at]!.entries));
      return (seqNo) => (isSame ? undefined : reissue({ ...live, siblings }, seqNo));
    },
  };
  // A build that is being undone keeps the counts that it failed with.
  const isCounted = state.kind === 'dropIndex' || index.state === 'building';
  const visit: Visit = async (call, address) => {
    const isChanged = await writeObject(call, address, intent, walker.durability);
    return !isCounted ? 'passed' : isChanged ? 'changed' : 'matched';
  };
  const revisit: Visit = async (call, address, isRetry) =>
    (await visit(call, address, isRetry)) === 'changed' ? 'changed' : 'passed';

  // A failed write can hide its object from the pass and later be undone, so each such key gets a visit of its own.
  if (!state.revisits) {
    Object.assign(state, { cursor: null, revisits: [] });
    if (isCounted) Object.assign(state, { matched: 0, failed: 0, failedKeys: [], firstFailure: null });
  }
  const inDoubt = new Set(state.revisits);
  const note = (key: ByteString): void => {
    inDoubt.add(key);
    if (state.revisits && state.revisits.push(key) > REVISITS_SAVED_MAX) state.revisits = undefined;
  };
  await watchingFailures(walker, note, async () => {
    await awaitAgreement(walker);
    // The cursor passes a key only once any write that hid it has been acknowledged, or has failed and been noted.
    await walker.walk(plainSelection(state.bucket, EVERY_KEY), visit, {
      needsReady: false,
      afterRead: () => drainAll(walker),
    });
    for (await drainAll(walker); inDoubt.size > 0; await drainAll(walker)) {
      const keys = [...inDoubt];
      inDoubt.clear();
      await awaitAgreement(walker);
      await walker.visitAll(state.bucket, keys, revisit);
    }
    state.revisits = undefined;
  });
}

/** Removes all of an index's mappings, those left over from failed writes too. */
async function dropMappings(walker: Walker, { field }: IndexState): Promise<void> {
  const { state } = walker;
  await drainAll(walker);
  const selection = plainSelection(mappingBucket(state.bucket), { ...EVERY_KEY, span: startingWith(`\0${field}\0`) });
  const visit: Visit = async (call, { key }) => {
    const entryEnd = key.indexOf('\0', field.length + 1);
    await writeMapping(
      call,
      { bucket: state.bucket, key: key.slice(entryEnd + 1) },
      key.slice(0, entryEnd),
      undefined,
      walker.durability,
    );
    return 'passed';
  };
  await walker.walk(selection, visit, { needsReady: false });
}
