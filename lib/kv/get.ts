import type { Sequencer } from '../metadata/sequencer.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address } from '../object/address.js';
import { latestPastExpiry, liveAt } from '../object/expiry.js';
import type { StoredObject } from '../object/record.js';
import type { RequestContext, Requests } from '../rpc/request.js';
import type { Counters } from '../runtime/telemetry.js';
import { ignoreFailure } from '../util/errors.js';
import type { DoubtResolver } from './in-doubt.js';
import type { Locks } from './locks.js';
import type { Read, ReadNeeds, ReplicaReader } from './read.js';
import type { ReadRepair } from './read-repair.js';
import type { Renewals } from './renewals.js';

export interface GetterDeps {
  readonly requests: Requests;
  readonly sequencer: Sequencer;
  readonly time: ClusterTime;
  readonly locks: Locks;
  readonly renewals: Renewals;
  readonly reader: ReplicaReader;
  readonly doubtResolver: DoubtResolver;
  readonly readRepair: ReadRepair;
  readonly counters: Pick<Counters, 'readRepairs'>;
}

/** Coordinates gets. A get repairs any stale copy that it meets, and never shows a write that may yet vanish. */
export class Getter {
  constructor(private readonly deps: GetterDeps) {}

  async get(request: RequestContext, address: Address, needs: ReadNeeds): Promise<StoredObject | undefined> {
    const { doubtResolver, locks, reader, renewals, sequencer, time } = this.deps;
    request.checkAborted();
    let now = time.now();
    const renewing = renewals.wait(request, now, address.bucket, address.key);
    if (renewing) await renewing;
    const read = (await locks.withPermit(request, () => reader.read(request, [address], needs)))[0]!;
    let { object, differs } = read;
    if (needs.source === 'current' && object && sequencer.isOpen(object.seqNo)) {
      await request.race(sequencer.endOf(object.seqNo), 'a write to the key did not finish');
    }
    if (needs.source === 'current' && doubtResolver.isUncertain(address, read, now)) {
      ({ object, differs, now } = await locks.withKey(request, address, () => this.#reread(request, address, needs)));
    }
    if (differs && request.leftMs > 0) await this.#repairBriefly(request, address);
    const live = liveAt(object, now);
    if (live !== object) await request.secureExpiry(latestPastExpiry(object, now));
    return live;
  }

  /** With the key's lock, no write is under way. So a version that is still uncertain has failed, and is resolved. */
  async #reread(request: RequestContext, address: Address, needs: ReadNeeds): Promise<Read & { now: number }> {
    const { doubtResolver, reader, time } = this.deps;
    const read = (await reader.read(request, [address], needs))[0]!;
    const now = time.now();
    if (!doubtResolver.isUncertain(address, read, now)) return { ...read, now };
    return { ...read, object: await doubtResolver.resolve(request, address, read.object), differs: false, now };
  }

  /** The get has its answer, so a repair that fails or drags on is left to anti-entropy. */
  async #repairBriefly(request: RequestContext, address: Address): Promise<void> {
    const { counters, readRepair, requests } = this.deps;
    counters.readRepairs += 1;
    const timeoutMs = Math.min(request.leftMs, request.timeoutMs / 5);
    const brief = requests.begin({ timeoutMs, via: request.coordinator, isOptional: true });
    await readRepair.repair(brief, address).catch(ignoreFailure);
  }
}
