import { isDeepStrictEqual } from 'node:util';
import { EVERY_KEY } from '../index/condition.js';
import { readsValues } from '../index/declaration.js';
import { type Deriver, type Entry, fieldOfEntry } from '../index/entries.js';
import { allowingStoredPlaces } from '../index/place.js';
import type { Rewriter } from '../jobs/rewriter.js';
import type { Visit, Walker } from '../jobs/walker.js';
import type { IndexState } from '../metadata/format.js';
import type { Sequencer } from '../metadata/sequencer.js';
import { mappingBucket } from '../object/address.js';
import { reissue } from '../object/change.js';
import { belongsTo, checkEntryCount, isEntryOf, wouldErase, yielded } from '../object/declared.js';
import type { Intent } from '../object/intent.js';
import { type Origin, ORIGINS, originsOf, type Sibling, withOrigins } from '../object/record.js';
import { plainSelection } from '../protocol/scan.js';
import { startingWith } from '../util/bytes.js';
import type { Mappings } from './mappings.js';

/** Adds an index's entries to the objects that were stored before it was declared, and takes them out again for a drop. */
export class Backfill {
  constructor(
    private readonly sequencer: Sequencer,
    private readonly rewriter: Rewriter,
    private readonly mappings: Mappings,
  ) {}

  /** Gives every object the entries of an index that is being built. Writes from now on have them already. */
  async add(walker: Walker, index: IndexState, deriver: Deriver | undefined): Promise<void> {
    if (!readsValues(index) && !index.lookup && !deriver) return;
    const { state } = walker;
    const isForeign = ([entry, origin]: [Entry, Origin]): boolean =>
      fieldOfEntry(entry) === index.field && !belongsTo(index, origin);
    await this.#rewriteAll(walker, index, (sibling) => {
      if ([...originsOf(sibling)].some(isForeign)) state.foundTerms = true;
      return allowingStoredPlaces([sibling], () => withIndex(sibling, index, deriver));
    });
  }

  /** Takes out all that a declaration has added: the entries that are its own, and then its mappings. */
  async remove(walker: Walker, index: IndexState): Promise<void> {
    const { state } = walker;
    if (readsValues(index) && !state.isAtMappings)
      await this.#rewriteAll(walker, index, (one) => withoutIndex(one, index));
    if (!state.isAtMappings) Object.assign(state, { isAtMappings: true, cursor: null });
    await this.#dropMappings(walker, index);
  }

  #rewriteAll(walker: Walker, index: IndexState, change: (sibling: Sibling) => Sibling): Promise<void> {
    // A build that is being undone keeps the counts that it failed with.
    const isCounted = walker.state.kind === 'dropIndex' || index.state === 'building';
    return this.rewriter.rewriteAll(walker, rewriteIntent(index, change), isCounted);
  }

  /** Removes all of an index's mappings, those left over from failed writes too. */
  async #dropMappings(walker: Walker, { field }: IndexState): Promise<void> {
    const { bucket } = walker.state;
    await this.sequencer.drainAll();
    const selection = plainSelection(mappingBucket(bucket), { ...EVERY_KEY, span: startingWith(`\0${field}\0`) });
    const visit: Visit = async (request, { key }) => {
      const entryEnd = key.indexOf('\0', field.length + 1);
      const owner = { bucket, key: key.slice(entryEnd + 1) };
      await this.mappings.write(request, owner, key.slice(0, entryEnd), undefined, walker.durability);
      return 'passed';
    };
    await walker.walk(selection, visit, { ignoresDeclarations: true });
  }
}

/** A write that changes only an object's entries, and stores nothing if they stay the same. */
function rewriteIntent(index: IndexState, change: (sibling: Sibling) => Sibling): Intent {
  return {
    needsStored: true,
    reserves: (entry) => fieldOfEntry(entry) === index.field,
    decide(live) {
      if (!live) return;
      const siblings = live.siblings.map(change);
      const isSame = siblings.every(({ entries }, at) => isDeepStrictEqual(entries, live.siblings[at]!.entries));
      return (seqNo) => (isSame ? undefined : reissue({ ...live, siblings }, seqNo));
    },
  };
}

/** Gives a sibling the entries of an index. It throws rather than erase a term that a writer gave. */
function withIndex(sibling: Sibling, index: IndexState, deriver: Deriver | undefined): Sibling {
  const derived = deriver?.derive(sibling);
  const isNamed = derived?.fields.includes(index.field) ?? readsValues(index);
  if (!isNamed && !index.isRebuild) return sibling;
  const isInField = (entry: Entry): boolean => isEntryOf(index, entry);
  const wanted = new Set(derived ? derived.entries.filter(isInField) : yielded(sibling, [index]));
  const origins = originsOf(sibling);
  for (const [entry, origin] of origins) {
    if (!isInField(entry) || wanted.has(entry)) continue;
    if (belongsTo(index, origin) || (derived && origin === ORIGINS.derived)) origins.delete(entry);
    else if (isNamed) throw wouldErase(index);
  }
  for (const entry of wanted) if (!origins.has(entry)) origins.set(entry, derived ? ORIGINS.derived : ORIGINS.yielded);
  checkEntryCount(origins);
  return withOrigins(sibling, origins);
}

function withoutIndex(sibling: Sibling, index: IndexState): Sibling {
  const kept = [...originsOf(sibling)].filter(
    ([entry, origin]) => !isEntryOf(index, entry) || !belongsTo(index, origin),
  );
  return withOrigins(sibling, new Map(kept));
}
