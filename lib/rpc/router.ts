import { partitionsOf } from '../metadata/placement.js';
import type { Copy, Shard } from '../metadata/shard.js';
import { listed, RingdexError } from '../util/errors.js';
import type { Shutdown } from '../util/signal.js';
import type { FailureDetector } from './failure-detector.js';
import type { RequestContext, Usable } from './request.js';

/** A plan for reading, and the shards that it leaves out for lack of a replica. */
export interface Attempt<Plan> {
  readonly plan: Plan;
  readonly blocked: readonly Shard[];
}

export interface RouteOptions<Plan> {
  /** Plans the read from the replicas that are usable. `wary` says that those which have failed lately are not. */
  readonly attempt: (usable: Usable, wary: boolean) => Attempt<Plan>;
  /** Whether a catch-up could unblock a shard, as it can when the read needs a current copy. */
  readonly awaitsRecovery: boolean;
  /** The router stops insisting when the request has only this much time left, and returns what is blocked. */
  readonly reserveMs: number;
}

/** Finds the replicas that a read should ask. */
export class Router {
  /** `prioritize` asks for a shard to be caught up ahead of the others. */
  constructor(
    private readonly detector: FailureDetector,
    private readonly shutdown: Shutdown,
    private readonly prioritize: (shard: Shard) => void,
  ) {}

  /**
   * It prefers replicas that have not failed lately, and then tries those that have. If none is current, but the running
   * copies hold everything between them, it waits for a catch-up. The result is blocked only when all of that has failed.
   */
  async find<Plan>(request: RequestContext, how: RouteOptions<Plan>): Promise<Attempt<Plan>> {
    const isRunning = ({ node }: Copy): boolean => this.detector.isRunning(node);
    const canRecover = (shard: Shard): boolean => !shard.current.some(isRunning) && shard.canRecoverFrom(isRunning);
    for (let isFirst = true; ; isFirst = false) {
      request.checkAborted();
      const clear = request.route(true, (usable) => unblocked(how.attempt(usable, true)));
      if (clear) return clear;
      const wary = request.route(true, (usable) => how.attempt(usable, true)) ?? how.attempt(() => false, false);
      // This is done only once, because the replicator's answer is itself a change that would wake this loop.
      if (how.awaitsRecovery && isFirst) for (const shard of wary.blocked) this.prioritize(shard);
      const leftMs = request.leftMs - how.reserveMs;
      if (leftMs <= 0) return wary;
      const bold = request.route(false, (usable) => how.attempt(usable, false)) ?? wary;
      if (bold.blocked.length === 0) return bold;
      const isHopeful = how.reserveMs > 0 ? bold.blocked.some(canRecover) : bold.blocked.every(canRecover);
      if (!how.awaitsRecovery || !isHopeful || request.noCoordinator || this.shutdown.hasBegun) {
        return { plan: bold.plan, blocked: how.reserveMs > 0 ? bold.blocked : worstOf(bold.blocked, canRecover) };
      }
      request.answered = true;
      await request.awaitChange(leftMs);
    }
  }

  /** The error for a read that these shards have blocked. */
  unanswerable(request: RequestContext, blocked: readonly Shard[]): RingdexError {
    const partitions = partitionsOf(blocked);
    const subject = `partition${partitions.length > 1 ? 's' : ''} ${listed(partitions)}`;
    if (this.shutdown.hasBegun) return new RingdexError('CLOSED', 'the cluster is closed');
    if (request.leftMs <= 0 && !request.answered) return request.timeout(`${subject} did not answer`, partitions);
    const holders = new Set(blocked.flatMap((shard) => shard.sets.flat().map((copy) => copy.node)));
    const stopped = [...holders].filter((node) => !this.detector.isRunning(node)).sort();
    const isLost = blocked.some((shard) => shard.isLost);
    const causes = [
      request.noCoordinator,
      isLost && 'every store that held some of the writes is lost',
      stopped.length > 0 && `${stopped.join(', ')} ${stopped.length > 1 ? 'are' : 'is'} stopped`,
      request.lastFailure,
    ];
    const cause = causes.find(Boolean) ?? 'no replica within reach has caught up';
    const code = request.sawDamage && !isLost ? 'CORRUPT' : 'COVERAGE_INCOMPLETE';
    return new RingdexError(code, `${subject} cannot be answered: ${cause}`, { partitions });
  }
}

function unblocked<Plan>(attempt: Attempt<Plan>): Attempt<Plan> | undefined {
  return attempt.blocked.length === 0 ? attempt : undefined;
}

/** The shards that waiting would not have helped, or else all. */
function worstOf(blocked: readonly Shard[], canRecover: (shard: Shard) => boolean): readonly Shard[] {
  const hopeless = blocked.filter((shard) => !canRecover(shard));
  return hopeless.length > 0 ? hopeless : blocked;
}
