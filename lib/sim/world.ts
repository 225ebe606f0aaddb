import type { ClusterSettings, ClusterShape } from '../api/cluster-types.js';
import type { Engine } from '../api/engine.js';
import { assemble } from '../api/assemble.js';
import type { Clock, Runtime } from '../runtime/runtime.js';
import { LocalTransport, type Transport } from '../runtime/transport.js';
import { VirtualClock } from '../runtime/virtual-clock.js';
import type { Dice } from './dice.js';
import { type Latency, Media, SimulatedDisk } from './disk.js';

/** The usual bounds, in milliseconds. One operation in `SLOW_ONE_IN` takes up to `SLOW_TIMES` as long. */
const LATENCY_MS = { message: 1, read: 0.5, write: 0.5, sync: 3 };
const SLOW_ONE_IN = 32;
const SLOW_TIMES = 20;

/** A machine on virtual time. Processes come and go on it, and its disks remain. */
export class World {
  readonly clock = new VirtualClock();
  readonly #media = new Media();
  readonly #dice: Dice;
  #process = { isAlive: false };

  constructor(dice: Dice) {
    this.#dice = dice;
  }

  /** Starts a process, and opens the cluster in it. */
  async open(options: ClusterShape & ClusterSettings): Promise<Engine> {
    const process = { isAlive: true };
    this.#process = process;
    const engine = await assemble(this.#runtimeOf(process), options);
    await engine.open();
    return engine;
  }

  /** Ends the process at once: none of its timers fires again, so none of its work goes on. */
  kill(cutPower: boolean): void {
    this.#process.isAlive = false;
    if (cutPower) this.#media.cutPower();
  }

  #runtimeOf(process: { readonly isAlive: boolean }): Runtime {
    const after = (ms: number, callback: () => void): ReturnType<Clock['after']> =>
      this.clock.after(ms, () => process.isAlive && callback());
    const sleep = (ms: number): Promise<void> => new Promise((resolve) => after(ms, resolve));
    const clock: Clock = {
      now: () => this.clock.now(),
      elapsed: () => this.clock.elapsed(),
      after,
      isStarved: () => false,
      breathe: () => sleep(0),
    };
    // Most reads come from memory.
    const latency: Latency = (operation) =>
      operation === 'read' && this.#dice.below(8) > 0 ? undefined : sleep(this.#latencyMs(operation));
    const local = new LocalTransport();
    const transport: Transport = {
      listen: (node, handler) => local.listen(node, handler),
      send: (message, onReply, receipt) => {
        after(this.#latencyMs('message'), () =>
          local.send(message, (reply) => after(this.#latencyMs('message'), () => onReply(reply)), receipt),
        );
      },
    };
    return { clock, random: this.#dice.split(), transport, disk: new SimulatedDisk(this.#media, latency) };
  }

  /** In 1024ths of a millisecond, which add up exactly. */
  #latencyMs(operation: keyof typeof LATENCY_MS): number {
    const draw = this.#dice.below(512 * SLOW_ONE_IN);
    const scale = draw < 512 ? SLOW_TIMES : 1;
    return (LATENCY_MS[operation] * scale * ((draw % 512) + 1)) / 512;
  }
}
