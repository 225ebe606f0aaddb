import type { Address, BucketId } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';
import type { ByteString } from '../util/bytes.js';
import { assert } from '../util/errors.js';
import { Signal } from '../util/signal.js';

/** Keeps everyone else off the keys of a transaction that is committing, or off whole buckets during recovery. */
export class Reservation {
  /** Every write has been stored, so gets may go on. Writes still wait, until the commit record is gone. */
  isApplied = false;
  /** An attempt to finish has failed, so from now on the wait counts against a request's timeout. */
  isStuck = false;
  readonly changed = new Signal();

  /** `names` are object ids, or the ids of buckets that are reserved whole. No key is empty, so the two cannot clash. */
  constructor(readonly names: readonly ByteString[]) {}
}

/** The reservations that are in force. Unlike a lock, one can outlast its call, and lasts through an outage. */
export class Reservations {
  readonly #byName = new Map<ByteString, Reservation>();

  constructor(private readonly changes: Signal) {}

  reserve(names: readonly ByteString[]): Reservation {
    const reservation = new Reservation(names);
    for (const name of names) {
      assert(!this.#byName.has(name), 'a key is in one commit at a time');
      this.#byName.set(name, reservation);
    }
    return reservation;
  }

  update(reservation: Reservation, state: 'isApplied' | 'isStuck'): void {
    reservation[state] = true;
    this.#notify(reservation);
  }

  release(reservation: Reservation): void {
    for (const name of reservation.names) this.#byName.delete(name);
    this.#notify(reservation);
  }

  /** Returns nothing when there is no need to wait. `onStuck` is called before a wait that may last as long as an outage. */
  wait(
    request: RequestContext,
    address: Address,
    purpose: 'read' | 'write',
    onStuck?: () => void,
  ): Promise<void> | undefined {
    if (this.#byName.size === 0) return;
    const reservation = this.#byName.get(address.id) ?? this.#byName.get(address.bucket);
    if (!reservation || (purpose === 'read' && reservation.isApplied)) return;
    if (reservation.isStuck) onStuck?.();
    return this.#awaitChange(request, reservation).then(() => this.wait(request, address, purpose, onStuck));
  }

  /** Waits, for as long as it takes, until the commits that have begun in a bucket have stored all their writes. */
  async drain(bucket: BucketId, begin: () => RequestContext): Promise<void> {
    for (const [name, reservation] of [...this.#byName].filter(([one]) => one.startsWith(bucket))) {
      while (this.#byName.get(name) === reservation && !reservation.isApplied)
        await this.#awaitChange(begin(), reservation);
    }
  }

  async #awaitChange(request: RequestContext, { isStuck, changed }: Reservation): Promise<void> {
    request.checkAborted();
    if (isStuck) request.checkOpen();
    if (request.leftMs <= 0) throw request.timeout('a transaction on the key could not be finished');
    await (isStuck ? request.awaitChange(request.leftMs) : request.rest(changed));
  }

  #notify({ changed, isStuck }: Reservation): void {
    changed.notify();
    if (isStuck) this.changes.notify();
  }
}
