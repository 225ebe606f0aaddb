import type { ClusterTime } from '../metadata/time.js';
import type { Address, BucketId } from '../object/address.js';
import type { MaybeObject } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
import type { ByteString } from '../util/bytes.js';
import type { Signal } from '../util/signal.js';

/**
 * A renewal is a write that found its object alive, and may give it a longer life. A read that comes after the old expiry
 * waits for such a write. Otherwise it would report as gone an object that then returns.
 */
export class Renewals {
  readonly #underWay = new Set<{ readonly address: Address; readonly dueAt: number }>();

  constructor(
    private readonly time: ClusterTime,
    private readonly changes: Signal,
  ) {}

  /** Call in the same turn as the look at the clock that found the object alive. Returns what to call when the write ends. */
  begin(address: Address, live: MaybeObject): (() => void) | undefined {
    const dueAt = live ? Math.min(...live.siblings.map(({ expiresAt }) => expiresAt || Infinity)) : Infinity;
    if (dueAt === Infinity) return;
    const renewal = { address, dueAt };
    this.#underWay.add(renewal);
    return () => {
      this.#underWay.delete(renewal);
      if (dueAt <= this.time.now()) this.changes.notify();
    };
  }

  /** Waits for the renewals, in a bucket or of one key, that a read as of `now` must not overtake. */
  wait(request: RequestContext, now: number, bucket: BucketId, key?: ByteString): Promise<void> | undefined {
    if (this.#underWay.size === 0) return;
    const isRead = (address: Address): boolean => address.bucket === bucket && (key ?? address.key) === address.key;
    if (![...this.#underWay].some(({ address, dueAt }) => dueAt <= now && isRead(address))) return;
    request.checkAborted();
    if (request.leftMs <= 0) throw request.timeout('a write to an object that was about to expire did not finish');
    return request.awaitChange(request.leftMs).then(() => this.wait(request, now, bucket, key));
  }
}
