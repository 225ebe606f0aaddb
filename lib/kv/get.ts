import type { Sequencer } from '../metadata/sequencer.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address } from '../object/address.js';
import { latestPastExpiry, liveAt, type MaybeObject } from '../object/record.js';
import type { RequestContext, Requests } from '../rpc/request.js';
import type { Counters } from '../runtime/telemetry.js';
import { ignoreFailure } from '../util/errors.js';
import type { DoubtResolver } from './in-doubt.js';
import { type Locks, NO_LOCK } from './locks.js';
import type { Read, ReadNeeds, ReplicaReader } from './read.js';
import type { ReadRepair } from './read-repair.js';
import type { Renewals } from './renewals.js';
import type { Reservations } from './reservations.js';

/** Coordinates gets. A get repairs any stale copy that it meets, and never shows a write that may yet vanish. */
export class Getter {
  constructor(
    private readonly requests: Requests,
    private readonly sequencer: Sequencer,
    private readonly time: ClusterTime,
    private readonly locks: Locks,
    private readonly renewals: Renewals,
    private readonly reservations: Reservations,
    private readonly reader: ReplicaReader,
    private readonly doubtResolver: DoubtResolver,
    private readonly readRepair: ReadRepair,
    private readonly counters: Pick<Counters, 'readRepairs'>,
  ) {}

  async get(request: RequestContext, address: Address, needs: ReadNeeds): Promise<MaybeObject> {
    request.checkAborted();
    const committing = this.#awaitCommit(request, address, needs);
    if (committing) await committing;
    let now = this.time.now();
    const renewing = this.renewals.wait(request, now, address.bucket, address.key);
    if (renewing) await renewing;
    const read = (await this.locks.run(request, NO_LOCK, () => this.reader.read(request, [address], needs)))[0]!;
    let { object, differs } = read;
    if (needs.source === 'current' && object && this.sequencer.isOpen(object.seqNo)) {
      await request.race(this.sequencer.endOf(object.seqNo), 'a write to the key did not finish');
    }
    if (needs.source === 'current' && this.doubtResolver.isUncertain(address, read, now)) {
      ({ object, differs, now } = await this.locks.run(request, address, () => this.#reread(request, address, needs)));
    }
    if (differs && request.leftMs > 0) await this.#repairBriefly(request, address);
    const live = liveAt(object, now);
    if (live !== object) await request.secureExpiry(latestPastExpiry(object, now));
    // What was read may be of a commit that began meanwhile, whose other writes a later query must find.
    const finishing = this.#awaitCommit(request, address, needs);
    if (finishing) await finishing;
    return live;
  }

  #awaitCommit(request: RequestContext, address: Address, { source }: ReadNeeds): Promise<void> | undefined {
    return source === 'current' ? this.reservations.wait(request, address, 'read') : undefined;
  }

  /** With the key's lock, no write is under way. So a version that is still uncertain has failed, and is resolved. */
  async #reread(request: RequestContext, address: Address, needs: ReadNeeds): Promise<Read & { now: number }> {
    const read = (await this.reader.read(request, [address], needs))[0]!;
    const now = this.time.now();
    if (!this.doubtResolver.isUncertain(address, read, now)) return { ...read, now };
    return { ...read, object: await this.doubtResolver.resolve(request, address, read.object), differs: false, now };
  }

  /** The get has its answer, so a repair that fails or drags on is left to anti-entropy. */
  async #repairBriefly(request: RequestContext, address: Address): Promise<void> {
    this.counters.readRepairs += 1;
    const timeoutMs = Math.min(request.leftMs, request.timeoutMs / 5);
    const brief = this.requests.begin({ timeoutMs, via: request.coordinator, isOptional: true });
    await this.readRepair.repair(brief, address).catch(ignoreFailure);
  }
}
