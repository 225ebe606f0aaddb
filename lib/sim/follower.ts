import type { RequestOptions } from '../api/object-types.js';
import { RingdexError } from '../util/errors.js';
import { HEALING_MS } from './final-checks.js';
import type { Harness } from './harness.js';
import type { FollowOperation } from './transaction-workload.js';
import type { BucketName } from './workload.js';

/** Reads one bucket's change feed in a seeded run, and keeps its cursor from call to call and through restarts. */
export class Follower {
  #cursor: string | undefined;

  constructor(
    private readonly harness: Harness,
    private readonly bucket: BucketName,
  ) {}

  async follow(
    { values, liveMs, patienceMs, limit, startsAgain }: FollowOperation,
    request: RequestOptions = {},
  ): Promise<void> {
    if (startsAgain) this.#cursor = undefined;
    const options = { ...request, since: this.#cursor, live: liveMs !== undefined, values, limit };
    const changes = this.harness.bucket(this.bucket).changes(options);
    const leave = (): void => void changes.return();
    const forMs = liveMs ?? patienceMs;
    const timer = forMs === undefined ? undefined : this.harness.modules.clock.after(forMs, leave, true);
    try {
      for await (const { cursor } of changes) this.#cursor = cursor;
    } catch (error) {
      // Only the ledger's feed is never turned off, and never forgets.
      const isRefusal = error instanceof RingdexError && error.code.startsWith('INVALID_');
      if (!isRefusal || this.bucket === 'ledger') throw error;
      this.#cursor = undefined;
    } finally {
      timer?.cancel();
    }
  }

  /** Reads the feed to its end, so that the checker can compare all that the follower was told with the keys. */
  catchUp(): Promise<void> {
    return this.follow({ op: 'follow', values: true });
  }

  /** Checks that a live call is told of a new write. The cluster must be healed. */
  async expectNews(): Promise<void> {
    const { harness } = this;
    const bucket = harness.bucket(this.bucket);
    const changes = bucket.changes({ since: this.#cursor, live: true });
    const timer = harness.modules.clock.after(HEALING_MS, () => void changes.return(), true);
    const listen = async (): Promise<boolean> => {
      for await (const { key } of changes) if (key === 'news') return true;
      return false;
    };
    const write = harness.clock.sleep(50).then(() => bucket.put('news', {}));
    const [isTold] = await Promise.all([listen(), write]).finally(() => timer.cancel());
    if (!isTold) harness.report('missing-change', 'a live follower was not told of a put after healing');
  }
}
