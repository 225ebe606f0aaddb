import { withDefaults } from '../api/cluster-options.js';
import { assemble, type Modules } from '../cluster/assemble.js';
import type { ClusterSettings, ClusterShape } from '../cluster/types.js';
import { type Clock, LocalTransport, type Runtime, type Transport } from '../runtime/runtime.js';
import { VirtualClock } from '../runtime/virtual-clock.js';
import { type Latency, SimulatedDisk } from './disk.js';
import { Media } from './media.js';
import type { Rng } from './rng.js';

/** The usual upper bounds of latency. One operation in `SLOW_ONE_IN` takes up to `SLOW_TIMES` as long. */
const LATENCY_MS = { message: 1, read: 0.5, write: 0.5, sync: 3, close: 8 };
const SLOW_ONE_IN = 32;
const SLOW_TIMES = 20;

/** How a seed's disks differ from the plain ones that a scenario gets. */
export interface DiskProfile {
  /** Every operation takes this many times as long. */
  readonly slowness: number;
  /** A read of a span takes this much longer for each pair. */
  readonly msPerPair: number;
  /** A read of a span stops after this many pairs. */
  readonly pairsMax: number;
}

/** A machine on virtual time. Processes come and go on it, and its disks remain. */
export class World {
  readonly clock = new VirtualClock();
  readonly media = new Media();
  #process = { isAlive: false };
  /** How far the wall clock has been set forward, or if negative, back. */
  wallOffsetMs = 0;

  constructor(
    private readonly rng: Rng,
    private readonly diskProfile?: DiskProfile,
  ) {}

  /** Starts a process, and opens the cluster in it. */
  async open(options: ClusterShape & ClusterSettings): Promise<Modules> {
    const process = { isAlive: true };
    this.#process = process;
    const modules = await assemble(this.#runtimeOf(process, this.media), withDefaults(options));
    const { lifecycle } = modules;
    await lifecycle.open();
    lifecycle.resumeJobs();
    return modules;
  }

  /** Opens other media in a second process, which resumes no job and lives until `use` settles or the first is killed. */
  async visit<Result>(
    media: Media,
    options: ClusterShape & ClusterSettings,
    use: (modules: Modules) => Promise<Result>,
  ): Promise<Result> {
    const first = this.#process;
    let isOver = false;
    const process = {
      get isAlive(): boolean {
        return first.isAlive && !isOver;
      },
    };
    try {
      const modules = await assemble(this.#runtimeOf(process, media), withDefaults(options));
      await modules.lifecycle.open();
      return await use(modules);
    } finally {
      isOver = true;
    }
  }

  /** Ends the process at once: none of its timers fires again, so none of its work goes on. */
  kill(cutPower: boolean): void {
    this.#process.isAlive = false;
    if (cutPower) this.media.cutPower(this.rng.chance(0.5) ? this.rng : undefined);
  }

  #runtimeOf(process: { readonly isAlive: boolean }, media: Media): Runtime {
    const after = (ms: number, callback: () => void): ReturnType<Clock['after']> =>
      this.clock.after(ms, () => process.isAlive && callback());
    const sleep = (ms: number): Promise<void> => new Promise((resolve) => after(ms, resolve));
    // After a stall, Node runs the timers that are overdue before it hears of I/O that has finished.
    const afterIo = (ms: number, callback: () => void): void => {
      const dueMs = this.clock.elapsed() + ms;
      after(ms, () => (this.clock.elapsed() > dueMs ? after(0, callback) : callback()));
    };
    const clock: Clock = {
      now: () => this.clock.now() + this.wallOffsetMs,
      elapsed: () => this.clock.elapsed(),
      after,
      block: (ms) => this.clock.block(ms),
      isStarved: () => false,
      yield: () => sleep(0),
    };
    const { slowness = 1, msPerPair = 0, pairsMax = Infinity } = this.diskProfile ?? {};
    const startsMs: number[] = [];
    const latency: Latency = (operation, pairs = 0) => {
      if (operation === 'close' && !this.diskProfile) return;
      // Most reads come from memory.
      if (operation === 'read' && pairs * msPerPair < 1 && this.rng.below(8) > 0) return;
      const startMs = this.clock.elapsed();
      startsMs.push(startMs);
      return new Promise((resolve) =>
        afterIo(slowness * this.#latencyMs(operation) + pairs * msPerPair, () => {
          startsMs.splice(startsMs.indexOf(startMs), 1);
          resolve();
        }),
      );
    };
    const longestWaitMs = (): number => this.clock.elapsed() - (startsMs[0] ?? this.clock.elapsed());
    const disk = Object.assign(new SimulatedDisk(media, latency, pairsMax), { longestWaitMs });
    const local = new LocalTransport();
    const transport: Transport = {
      listen: (node, handler) => local.listen(node, handler),
      send: (message, onReply, receipt) => {
        afterIo(this.#latencyMs('message'), () =>
          local.send(message, (reply) => afterIo(this.#latencyMs('message'), () => onReply(reply)), receipt),
        );
      },
    };
    return { clock, random: this.rng.split(), transport, disk };
  }

  /** Draws a latency in 1024ths of a millisecond, which add up exactly in floating point. */
  #latencyMs(operation: keyof typeof LATENCY_MS): number {
    const draw = this.rng.below(512 * SLOW_ONE_IN);
    const scale = draw < 512 ? SLOW_TIMES : 1;
    return (LATENCY_MS[operation] * scale * ((draw % 512) + 1)) / 512;
  }
}
