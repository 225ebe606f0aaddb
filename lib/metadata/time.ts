import type { Clock } from '../runtime/runtime.js';
import type { TimeState } from './format.js';

/** The wall clock is followed while it is this close, which keeps the two from drifting apart. */
const DRIFT_MS_MAX = 20;
/** A smaller difference from the wall clock is not worth a warning, or a save. */
const OFFSET_MS_MIN = 1000;
/** Some systems give their uptime in whole seconds. */
const SLEEP_MS_MIN = 1500;
/** How far ahead a save vouches for the time. It bounds both the saves that expiry causes, and the wait after a crash. */
const LEASE_MS = 500;

/**
 * The time at which a cluster opens. Only the wall clock knows how long it was closed. If the two disagreed when it
 * closed, the wall clock may or may not have been set right since, so the reading that expires less is taken.
 */
function resumeAt({ timeOffset, acceptedOffset }: TimeState, wallTime: number, floor: number): number {
  const readings = [wallTime + acceptedOffset, wallTime + timeOffset].filter((time) => time > floor - OFFSET_MS_MIN);
  return readings.length > 0 ? Math.max(floor, Math.min(...readings)) : floor;
}

/** How long to wait before opening, so that starting from the end of the lease cuts no TTL short. */
export function leaseLeftMs(saved: TimeState, wallTime: number): number {
  return Math.max(0, saved.timeLease - resumeAt(saved, wallTime, saved.timeFloor));
}

/**
 * The time that expiry goes by, in epoch milliseconds. It starts from the wall clock, and then runs at the pace of the
 * monotonic clock whatever the wall clock does. It never goes back, and across a crash never to before an expiry that
 * has been shown: the metadata holds a lease on time, and a read that meets a later expiry extends that first.
 */
export class ClusterTime {
  /** The time less the monotonic clock. */
  #origin: number;
  #latest: number;
  #suspendedMs: number;
  #wantedLease = 0;
  #saved: TimeState;
  /** The time less the wall clock, as of its last jump. */
  #offsetMs: number;
  /** The offset at which the two count as agreeing. */
  #acceptedOffset: number;

  constructor(
    private readonly clock: Clock,
    saved: TimeState,
  ) {
    this.#saved = saved;
    this.#latest = resumeAt(saved, clock.now(), saved.timeLease);
    this.#acceptedOffset = this.#offsetMs = saved.acceptedOffset;
    this.#origin = this.#latest - clock.elapsed();
    this.#suspendedMs = clock.suspended?.() ?? 0;
  }

  now(): number {
    const [wallTime, time] = [this.clock.now(), this.#origin + this.clock.elapsed()];
    if (Math.abs(time - wallTime - this.#offsetMs) > OFFSET_MS_MIN) return this.#afterJump(wallTime, time);
    const reading = wallTime + this.#acceptedOffset;
    return (this.#latest = Math.max(
      this.#latest,
      Math.abs(time - reading) <= DRIFT_MS_MAX ? reading : Math.floor(time),
    ));
  }

  /** How far the time is ahead of the wall clock, as of the last call of `now`. */
  get offsetMs(): number {
    return this.#offsetMs;
  }

  /** How far the wall clock has jumped back since it was last taken to be right. */
  disagreementMs(): number {
    this.now();
    return this.#offsetMs - this.#acceptedOffset;
  }

  /** Takes the wall clock to be right as it is. The time does not move, so neither does any expiry. */
  acceptWallClock(): void {
    this.#acceptedOffset += this.disagreementMs();
  }

  /** Call every second or so. Returns whether the metadata should be saved, because the wall clock has jumped. */
  tick(): boolean {
    const driftMs = this.clock.now() + this.#acceptedOffset - this.clock.elapsed() - this.#origin;
    if (Math.abs(driftMs) <= DRIFT_MS_MAX) this.#origin += driftMs;
    this.now();
    return this.#offsetMs !== this.#saved.timeOffset;
  }

  /** Whether no crash can take the time back to before this one. */
  isSecured(time: number): boolean {
    return time <= this.#saved.timeLease;
  }

  /** Has the next save secure the present, and a little more. */
  extendLease(): void {
    this.#wantedLease = this.now() + LEASE_MS;
  }

  /** A cluster that is closed shows nothing more, so it gives up its lease. */
  snapshot(isClosed: boolean): TimeState {
    const timeFloor = this.now();
    return {
      timeFloor,
      timeLease: Math.max(timeFloor, isClosed ? 0 : this.#wantedLease),
      timeOffset: this.#offsetMs,
      acceptedOffset: this.#acceptedOffset,
    };
  }

  noteSaved(saved: TimeState): void {
    this.#saved = saved;
  }

  /** The wall clock has moved against the monotonic one. If the machine slept, that time has really passed. */
  #afterJump(wallTime: number, time: number): number {
    const suspendedMs = this.clock.suspended?.() ?? 0;
    const [sleptMs, jumpMs] = [suspendedMs - this.#suspendedMs, wallTime + this.#offsetMs - time];
    this.#suspendedMs = suspendedMs;
    // The wall clock measures the sleep more finely, unless it was also set.
    const passedMs = sleptMs < SLEEP_MS_MIN ? 0 : Math.abs(jumpMs - sleptMs) < SLEEP_MS_MIN ? jumpMs : sleptMs;
    this.#origin += passedMs;
    const offsetMs = Math.round(time + passedMs - wallTime);
    this.#offsetMs = Math.abs(offsetMs - this.#acceptedOffset) > OFFSET_MS_MIN ? offsetMs : this.#acceptedOffset;
    return (this.#latest = Math.max(this.#latest, Math.floor(time + passedMs)));
  }
}
