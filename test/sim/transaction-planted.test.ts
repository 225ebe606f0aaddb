import { type AnomalyKind, simulate } from 'ringdex/sim';
import { afterEach, expect, test, vi } from 'vitest';
import { FeedReader } from '../../lib/feed/reader.js';
import { FeedSource } from '../../lib/feed/source.js';
import { Tail } from '../../lib/feed/tail.js';
import { FeedWrites } from '../../lib/kv/feed-writes.js';
import { ReplicaReader } from '../../lib/kv/read.js';
import { ReadSets } from '../../lib/kv/read-sets.js';
import { Reservations } from '../../lib/kv/reservations.js';
import * as feedMark from '../../lib/object/feed-mark.js';
import { scriptOf } from '../../lib/sim/script.js';
import { Commit } from '../../lib/transactions/commit.js';
import * as commitRecord from '../../lib/transactions/commit-record.js';
import * as errors from '../../lib/util/errors.js';
import { wrap } from './wrap.js';

const SEEDS_MAX = 300;
const OPERATIONS = 200;

interface Bug {
  readonly name: string;
  readonly kind: AnomalyKind;
  /** This seed catches the bug. The search goes on from it if a change to the workload moves what it does. */
  readonly seed: number;
  readonly plant: () => unknown;
}

const BUGS: Bug[] = [
  {
    name: 'read sets that are not told of writes',
    kind: 'not-serializable',
    seed: 17,
    plant: () => vi.spyOn(ReadSets.prototype, 'invalidate').mockReturnValue(),
  },
  {
    name: 'missing keys not watched',
    kind: 'not-serializable',
    seed: 89,
    plant: () => {
      // A key joins the read set just after its read, so the last read says whether it was missing.
      const missing = new Set<string>();
      wrap(ReplicaReader.prototype, 'read', async (real, request, addresses, ...rest) => {
        const reads = await real(request, addresses, ...rest);
        for (const [at, { id }] of addresses.entries())
          missing[reads[at].object?.siblings.length ? 'delete' : 'add'](id);
        return reads;
      });
      wrap(ReadSets.prototype, 'add', (real, readSet, id) => (missing.has(id) ? undefined : real(readSet, id)));
    },
  },
  {
    name: 'no recovery at open',
    kind: 'not-atomic',
    seed: 17,
    plant: () => vi.spyOn(commitRecord, 'decodeCommit').mockReturnValue([]),
  },
  {
    name: 'gets that do not wait for a reservation',
    kind: 'not-atomic',
    seed: 21,
    plant: () =>
      wrap(Reservations.prototype, 'wait', (real, request, address, purpose) =>
        purpose === 'read' ? undefined : real(request, address, purpose),
      ),
  },
  {
    name: 'a commit record that is never erased',
    kind: 'leftover',
    seed: 0,
    plant: () => vi.spyOn(Commit.prototype, 'erase').mockResolvedValue(),
  },
  {
    name: 'a feed that does not wait for open writes',
    kind: 'missing-change',
    seed: 174,
    plant: () => vi.spyOn(FeedWrites.prototype, 'openIn').mockReturnValue(new Map()),
  },
  {
    name: 'a feed that takes failed writes for acknowledged',
    kind: 'ghost-change',
    seed: 0,
    plant: () => wrap(Tail.prototype, 'onEnd', (real, successors) => real(successors, true)),
  },
  {
    name: 'tombstones unmarked',
    kind: 'missing-change',
    seed: 0,
    plant: () =>
      wrap(feedMark, 'nextMark', (real, feed, previous, next, now) =>
        next.siblings.length === 0 ? undefined : real(feed, previous, next, now),
      ),
  },
  {
    name: 'expiries left out of the feed',
    kind: 'missing-change',
    seed: 0,
    plant: () => vi.spyOn(FeedSource.prototype, 'buryExpired').mockResolvedValue(Infinity),
  },
  {
    name: 'a feed that gives its changes backwards',
    kind: 'misordered-change',
    seed: 0,
    plant: () =>
      wrap(FeedReader.prototype, 'batches', async function* (real: FeedReader['batches']) {
        for await (const batch of real()) yield batch === 'caught up' ? batch : batch.toReversed();
      }),
  },
];

async function firstCatch({ kind, seed: first }: Bug): Promise<number> {
  for (let seed = first; seed < first + SEEDS_MAX; seed++) {
    if (!scriptOf({ seed, operations: 0 }).hasLedger) continue;
    const { anomalies } = await simulate({ seed, operations: OPERATIONS });
    vi.clearAllMocks();
    if (anomalies.some((anomaly) => anomaly.kind === kind)) return seed;
  }
  return expect.unreachable(`no ${kind} in ${SEEDS_MAX} seeds`);
}

afterEach(() => vi.restoreAllMocks());

test.each(BUGS.map((bug) => [bug.name, bug] as const))(
  '%s is caught, and the run is clean without it',
  async (_, bug) => {
    // The store's own assertions would stop some of these bugs before the checker saw their effects.
    vi.spyOn(errors, 'assert').mockReturnValue();
    bug.plant();
    const seed = await firstCatch(bug);
    vi.restoreAllMocks();
    expect((await simulate({ seed, operations: OPERATIONS })).anomalies).toEqual([]);
  },
);
