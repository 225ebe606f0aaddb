import type { Call } from '../control/call.js';
import { liveAt } from '../object/expiry.js';
import type { StoredObject } from '../object/record.js';
import { type Version, versionOf } from '../vnode/apply.js';
import type { Address } from './address.js';
import { isMapped } from './declared.js';
import type { Compose, Intent } from './intent.js';
import { withKey } from './locks.js';
import { readObjects } from './read.js';
import { asRenewal } from './renewals.js';
import { type Durability, Replication } from './replicate.js';
import { withOutcome, writeLocked } from './write.js';

/** A write that holds its key's lock, and waits for others of its partition. */
interface Rider {
  readonly call: Call;
  readonly address: Address;
  readonly intent: Intent;
  readonly durability: Durability;
  readonly resolve: (done: unknown) => void;
  readonly reject: (error: unknown) => void;
}

/** A group has one deadline, so a write that has less than this share of its time left goes alone. */
const TIME_LEFT_MIN = 0.9;

/**
 * The writes of one `putMany`. Those that reach a partition in one turn of the event loop share a read, a stamp and a
 * message to each replica. Each is still decided on its own, and one that is refused does not stop the others.
 */
export class BulkWriter {
  readonly #groups = new Map<number, Rider[]>();

  write(call: Call, address: Address, intent: Intent, durability: Durability): Promise<unknown> {
    return withKey(call, address, () =>
      needsMappings(call, address) || call.leftMs < call.timeoutMs * TIME_LEFT_MIN
        ? writeLocked(call, address, intent, durability)
        : new Promise((resolve, reject) => this.#add({ call, address, intent, durability, resolve, reject })),
    );
  }

  #add(rider: Rider): void {
    const { partition } = rider.address;
    if (this.#groups.size === 0) void rider.call.control.runtime.clock.breathe().then(() => this.#sendAll());
    if (!this.#groups.get(partition)?.push(rider)) this.#groups.set(partition, [rider]);
  }

  #sendAll(): void {
    for (const group of this.#groups.values()) void writeGroup(group);
    this.#groups.clear();
  }
}

function needsMappings({ control }: Call, { bucket }: Address): boolean {
  return control.catalog.settings(bucket).indexes.some(isMapped);
}

/** Settles every rider. */
async function writeGroup(group: readonly Rider[]): Promise<void> {
  const { call, durability } = group[0]!;
  const addresses = group.map(({ address }) => address);
  const replication = new Replication(call, addresses, durability);
  let stored: (StoredObject | undefined)[];
  try {
    replication.checkFeasible();
    const reads = await readObjects(call, addresses, {
      source: 'current',
      r: 1,
      pr: 0,
      reserveMs: call.timeoutMs * 0.6,
    });
    stored = reads.map(({ object }) => object);
  } catch {
    // Alone, a plain overwrite can do without a current replica, and any other gets its own error.
    return group.forEach(sendAlone);
  }
  const now = call.control.now();
  const lives = stored.map((object) => liveAt(object, now));
  const decided = new Map<Rider, Compose>();
  for (const [at, rider] of group.entries()) {
    try {
      decided.set(rider, rider.intent.decide(lives[at], now)!);
    } catch (error) {
      rider.reject(error);
    }
  }
  const sent = replication.run((stamp) => composeAll(decided, stamp));
  // One that has been refused or sent alone is settled already, and stays so.
  const done = sent.catch((error: unknown) => Promise.reject(withOutcome(error, replication.sent)));
  for (const [at, rider] of group.entries())
    void asRenewal(call, rider.address, lives[at], () => done).then(rider.resolve, rider.reject);
}

function composeAll(decided: ReadonlyMap<Rider, Compose>, stamp: number): Version[] {
  const versions: Version[] = [];
  for (const [rider, compose] of decided) {
    const { call, address } = rider;
    const { indexes } = call.control.catalog.settings(address.bucket);
    try {
      // Such an index was declared while the group was read.
      if (indexes.some(isMapped)) sendAlone(rider);
      else versions.push(versionOf(address.id, address.partition, compose(stamp, indexes)!));
    } catch (error) {
      rider.reject(error);
    }
  }
  return versions;
}

function sendAlone({ call, address, intent, durability, resolve }: Rider): void {
  resolve(writeLocked(call, address, intent, durability));
}
