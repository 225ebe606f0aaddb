import type { RequestContext } from '../rpc/request.js';
import { RingdexError } from '../util/errors.js';
import { lastExpiry, liveAt } from '../object/expiry.js';
import type { SeqNo, StoredObject } from '../object/record.js';
import { versionOf } from '../vnode/apply.js';
import type { Address } from '../object/address.js';
import { isMapped } from '../object/declared.js';
import type { Intent } from '../object/intent.js';
import { withKey } from './locks.js';
import { type Read, readObjects } from './read.js';
import { asRenewal } from './renewals.js';
import { type Durability, Replication } from './quorum-write.js';
import { isUncertain } from './in-doubt.js';
import { READ_RESERVE, withOutcome, writeLocked } from './write.js';

/** A write that holds its key's lock, and waits for others of its partition. */
interface Rider {
  readonly call: RequestContext;
  readonly address: Address;
  readonly intent: Intent;
  readonly durability: Durability;
  readonly resolve: (stored: StoredObject | Promise<StoredObject | undefined>) => void;
  readonly reject: (error: unknown) => void;
}

/** A group has one deadline, so a write that has less than this share of its time left goes alone. */
const TIME_LEFT_MIN = 0.9;

/**
 * The writes of one `putMany`. Those that reach a partition in one turn of the event loop share a read, a stamp and a
 * message to each replica. Each is still decided on its own, and one that is refused does not stop the others.
 */
export class BulkWriter {
  readonly #batches = new Map<number, Rider[]>();

  write(
    call: RequestContext,
    address: Address,
    intent: Intent,
    durability: Durability,
  ): Promise<StoredObject | undefined> {
    return withKey(call, address, () =>
      needsMappings(call, address) || call.leftMs < call.timeoutMs * TIME_LEFT_MIN
        ? writeLocked(call, address, intent, durability)
        : new Promise((resolve, reject) => this.#add({ call, address, intent, durability, resolve, reject })),
    );
  }

  #add(rider: Rider): void {
    const { partition } = rider.address;
    if (this.#batches.size === 0) void rider.call.control.runtime.clock.yield().then(() => this.#sendAll());
    if (!this.#batches.get(partition)?.push(rider)) this.#batches.set(partition, [rider]);
  }

  #sendAll(): void {
    for (const riders of this.#batches.values()) void writeGroup(riders);
    this.#batches.clear();
  }
}

function needsMappings({ control }: RequestContext, { bucket }: Address): boolean {
  return control.catalog.settings(bucket).indexes.some(isMapped);
}

/** Settles every rider. */
async function writeGroup(riders: readonly Rider[]): Promise<void> {
  const call = riders[0]!.call.fork();
  const { durability } = riders[0]!;
  const addresses = riders.map(({ address }) => address);
  const replication = new Replication(call, addresses, durability);
  let reads: Read[];
  try {
    replication.checkFeasible();
    reads = await readObjects(call, addresses, {
      source: 'current',
      r: 1,
      pr: 0,
      reserveMs: call.timeoutMs * READ_RESERVE,
    });
  } catch (error) {
    if (!(error instanceof RingdexError)) return riders.forEach(({ reject }) => reject(error));
    // Alone, a plain overwrite can do without a current replica, and any other gets its own error.
    return riders.forEach(sendAlone);
  }
  const now = call.control.now();
  const lives = reads.map(({ object }) => liveAt(object, now));
  const stored: (StoredObject | undefined)[] = [];
  const done = replication.run((seqNo) =>
    riders.flatMap((rider, at) => {
      rider.call.coordinator = call.coordinator;
      const next = (stored[at] = compose(rider, reads[at]!, now, seqNo));
      return next ? versionOf(rider.address.id, rider.address.partition, next) : [];
    }),
  );
  // One that was refused or sent alone is settled already, and stays so.
  for (const [at, { address, resolve, reject }] of riders.entries()) {
    asRenewal(call, address, lives[at], () => done).then(
      () => resolve(stored[at]!),
      (error: unknown) => reject(withOutcome(error, replication.sent)),
    );
  }
}

/** A rider's next version. If it is to have none in this group, it is settled here. */
function compose(rider: Rider, read: Read, now: number, seqNo: SeqNo): StoredObject | undefined {
  const { call, address, intent } = rider;
  const { indexes, props } = call.control.catalog.settings(address.bucket);
  // Before such a write is decided, a write in doubt must be settled, and an expiry secured.
  const mustGoAlone =
    (intent.needsStored || props.allowMult) &&
    (isUncertain(call.control, address, read, now) || !call.control.time.isSecured(lastExpiry(read.object, now)));
  try {
    // A lookup index may have been declared while the group was read.
    if (!mustGoAlone && !indexes.some(isMapped)) return intent.decide(liveAt(read.object, now), now)?.(seqNo, indexes);
    sendAlone(rider);
  } catch (error) {
    rider.reject(error);
  }
  return;
}

function sendAlone({ call, address, intent, durability, resolve }: Rider): void {
  resolve(writeLocked(call, address, intent, durability));
}
