import * as aggregate from '../../lib/document/aggregate.js';
import * as keys from '../../lib/document/keys.js';
import { type AnomalyKind, type SimulateOptions, simulate } from 'ringdex/sim';
import { afterEach, expect, test, vi } from 'vitest';
import { Shard } from '../../lib/metadata/shard.js';
import { Writer } from '../../lib/node/writer.js';
import { CachedIndex } from '../../lib/vnode/cached-index.js';
import { IndexCache } from '../../lib/vnode/index-cache.js';
import { ShardCopier } from '../../lib/replication/copier.js';
import { Mappings } from '../../lib/indexing/mappings.js';
import { UniqueTerms } from '../../lib/indexing/unique.js';
import * as change from '../../lib/object/change.js';
import * as continuation from '../../lib/query/continuation.js';
import * as merge from '../../lib/query/merge.js';
import * as errors from '../../lib/util/errors.js';
import * as apply from '../../lib/vnode/apply.js';
import * as fold from '../../lib/vnode/fold.js';
import * as scan from '../../lib/vnode/scan.js';
import { wrap } from './wrap.js';

const SEEDS_MAX = 100;
const STALE: AnomalyKind[] = ['missing-row', 'ghost-row', 'stale-get', 'lost-write', 'resurrected-key'];

interface Bug {
  readonly name: string;
  /** One of these must be found. */
  readonly kinds: readonly AnomalyKind[];
  readonly plant: () => unknown;
  /** Its `seed` is where the search begins, to spare the seeds before one that is known to catch the bug soon. */
  readonly options?: Partial<SimulateOptions>;
}

const BUGS: Bug[] = [
  {
    name: 'old entries kept on rewrite',
    kinds: ['entry-mismatch'],
    plant: () =>
      wrap(apply, 'replaceObject', (real, batch, vnode, version, { added }) =>
        real(batch, vnode, version, { added, removed: [] }),
      ),
  },
  {
    name: 'a replica promoted before its sync ends',
    kinds: STALE,
    plant: () =>
      wrap(ShardCopier.prototype, 'transfer', (real, shard, step, ...rest) => {
        step.to.complete = true;
        if (shard.promote(step.from, step.to)) shard.derive(shard.primaries, 0);
        return real(shard, step, ...rest);
      }),
  },
  {
    name: 'an acknowledgement before fsync',
    kinds: ['lost-write'],
    options: { seed: 22, cluster: { nodes: 1, ringSize: 8, sync: true } },
    plant: () =>
      wrap(Writer.prototype, 'put', (real, put) => real({ ...put, request: { ...put.request, sync: false } })),
  },
  {
    name: 'a tombstone reaped before every replica has it',
    kinds: ['resurrected-key'],
    plant: () =>
      wrap(apply, 'replaceObject', (real, batch, vnode, version, changes) => {
        const recordAt = batch.length;
        real(batch, vnode, version, changes);
        if (version.entries.length === 0) batch[recordAt] = { key: batch[recordAt].key };
      }),
  },
  {
    name: 'the partition filter skipped',
    kinds: ['duplicate-row'],
    options: { cluster: { ringSize: 8 } },
    plant: () =>
      wrap(scan, 'scanVnodes', (real, readerOf, changes, spec, parts) => {
        const unfiltered = parts.map((part) => ({ ...part, partitions: [0, 1, 2, 3, 4, 5, 6, 7] }));
        // A repeated row that carries its object would crash the query before the checker saw it.
        return real(readerOf, changes, spec, spec.output === 'rows' && !spec.access ? unfiltered : parts);
      }),
  },
  {
    name: 'a replica that missed a write still counted as current',
    kinds: STALE,
    plant: () =>
      vi.spyOn(Shard.prototype, 'record').mockImplementation(function (this: Shard, holders) {
        // Only rebuilding the sets from empty goes through; a write's holders are ignored.
        return this.sets.length === 0 && this.sets.push(holders) > 0;
      }),
  },
  {
    name: 'a sync that stops after its first batch',
    kinds: ['diverged-replicas'],
    options: { cluster: { transferBatch: 1 } },
    plant: () => wrap(fold, 'fold', async (real, ...args) => ({ ...(await real(...args)), rest: undefined })),
  },
  {
    name: 'a continuation ignored',
    kinds: ['duplicate-row', 'misordered-row'],
    plant: () => wrap(continuation, 'resume', (real, sequence) => real(sequence, undefined)),
  },
  {
    name: 'a merge that gives its rows backwards',
    kinds: ['misordered-row'],
    plant: () => wrap(merge, 'takeMerged', (real, ...args) => real(...args).reverse()),
  },
  {
    name: 'ifUnchanged taken for a plain context',
    kinds: ['broken-condition'],
    plant: () =>
      wrap(change, 'checkConditions', (real, stored, given) => real(stored, { ...given, ifUnchanged: undefined })),
  },
  {
    name: 'siblings dropped',
    kinds: ['lost-write'],
    plant: () =>
      wrap(change, 'applyChange', (real, stored, given, context, seqNo) =>
        real(stored, given, { ...context, allowMult: false }, seqNo),
      ),
  },
  {
    name: 'a term filter that is not told of writes',
    options: { seed: 1 },
    kinds: STALE,
    plant: () => vi.spyOn(IndexCache.prototype, 'addToBloom').mockReturnValue(),
  },
  {
    name: 'a resident index that is not told of writes',
    kinds: ['missing-row', 'ghost-row'],
    plant: () => vi.spyOn(IndexCache.prototype, 'apply').mockReturnValue(),
  },
  {
    name: 'a cached range that is not told of writes',
    kinds: ['missing-row', 'ghost-row'],
    plant() {
      const real = Reflect.get(CachedIndex.prototype, 'write');
      vi.spyOn(CachedIndex.prototype, 'write').mockImplementation(function (this: CachedIndex, ...given) {
        if (this.isPinned) real.apply(this, given);
      });
    },
  },
  {
    name: 'a mapping not written',
    kinds: ['missing-row'],
    plant: () => vi.spyOn(Mappings.prototype, 'write').mockResolvedValue(),
  },
  {
    name: 'a sort that places an object by its key alone',
    kinds: ['misordered-row'],
    plant: () => vi.spyOn(keys, 'sortTerm').mockReturnValue('A\x01'),
  },
  {
    name: "a vnode's groups counted twice",
    kinds: ['wrong-count'],
    plant: () => wrap(aggregate, 'addGroups', (real, ...given) => real(...given) ?? real(...given)),
  },
  {
    name: 'the unique claim skipped',
    kinds: ['broken-unique'],
    plant: () => vi.spyOn(UniqueTerms.prototype, 'reserve').mockResolvedValue(),
  },
];

/** Searches the seeds in turn, since any change to the workload moves what each one does. */
async function firstCatch(kinds: readonly AnomalyKind[], options: Bug['options']) {
  const first = options?.seed ?? 0;
  for (let seed = first; seed < first + SEEDS_MAX; seed++) {
    const { anomalies } = await simulate({ operations: 200, ...options, seed });
    vi.clearAllMocks();
    if (anomalies.some(({ kind }) => kinds.includes(kind))) return { operations: 200, ...options, seed };
  }
  return expect.unreachable(`no ${kinds.join(' or ')} in ${SEEDS_MAX} seeds`);
}

afterEach(() => vi.restoreAllMocks());

test("consistency: 'eventual' misses writes where 'current' does not", async () => {
  const caught = await firstCatch(['missing-row'], { consistency: 'eventual' });
  expect((await simulate({ ...caught, consistency: 'current' })).anomalies).toEqual([]);
});

test.each(BUGS.map((bug) => [bug.name, bug] as const))(
  '%s is caught, and the run is clean without it',
  async (_, { kinds, plant, options }) => {
    // The store's own assertions would stop some of these bugs before the checker saw their effects.
    vi.spyOn(errors, 'assert').mockReturnValue();
    plant();
    const caught = await firstCatch(kinds, options);
    vi.restoreAllMocks();
    expect((await simulate(caught)).anomalies).toEqual([]);
  },
);
