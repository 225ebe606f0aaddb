import { onTestFinished } from 'vitest';
import { handleOf } from '../../lib/api/assemble.js';
import { withDefaults } from '../../lib/api/cluster-options.js';
import { assemble } from '../../lib/cluster/assemble.js';
import { MemoryDisk } from '../../lib/runtime/memory-disk.js';
import { seededRandom, systemClock } from '../../lib/runtime/system.js';
import { LocalTransport } from '../../lib/runtime/runtime.js';

/** A transport whose messages a test can read, and hold back by their contents. */
class Wire extends LocalTransport {
  exchanges = [];
  #hold;
  #held = [];

  send(message, onReply, receipt) {
    const deliver = () =>
      super.send(
        message,
        (reply) => {
          this.exchanges.push({ ...message, reply: reply.body });
          onReply(reply);
        },
        receipt,
      );
    if (!this.#hold?.matches(message)) return deliver();
    this.#held.push(deliver);
    this.#hold.reached();
  }

  /** Resolves once a message is held. */
  hold(matches) {
    return new Promise((reached) => (this.#hold = { matches, reached }));
  }

  /** Stops holding, and loses what was held. */
  discard() {
    this.#held = [];
    this.release();
  }

  release() {
    this.#hold = undefined;
    for (const deliver of this.#held.splice(0)) deliver();
  }
}

/** A cluster in memory with its seams exposed, for what `cluster.faults` cannot see or do. */
export async function openWired({ clock = systemClock, ...options } = {}) {
  const [wire, disk] = [new Wire(), new MemoryDisk()];
  const runtime = { clock, random: seededRandom(1), transport: wire, disk };
  const modules = await assemble(runtime, withDefaults({ ringSize: 16, antiEntropy: false, ...options }));
  await modules.lifecycle.open();
  const cluster = handleOf(modules);
  onTestFinished(() => cluster.close());
  return {
    cluster,
    bucket: cluster.bucket('things'),
    wire,
    disk,
    modules,
  };
}
