import { types } from 'node:util';
import type { Cluster } from '../api/cluster-types.js';
import { watchRealWaits } from '../runtime/real-waits.js';
import type { Surroundings } from '../runtime/virtual-globals.js';
import { VirtualTimers } from '../runtime/virtual-timers.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import { HEALING_MS, undoFaults } from './final-checks.js';
import type { Harness } from './harness.js';
import { never } from './recording/bucket.js';
import type { Rng } from './rng.js';
import { type FaultChoice, ScenarioFaults } from './scenario-faults.js';
import type { FaultStep, Scenario, ScenarioTools } from './types.js';

/** A scenario that neither sleeps nor calls for this long is waiting for something that will not come. */
const IDLE_MS_MAX = 120_000;
/** So is one whose timers fire this often with no call, as a heartbeat's do while the rest of it waits. */
const IDLE_FIRINGS_MAX = { besideIo: 1000, alone: 500_000 };

/** Runs a user's script once, with its timers and its faults. */
export class ScenarioPlayer {
  readonly surroundings: Surroundings;
  readonly #faults: ScenarioFaults | undefined;
  readonly #realWaits = watchRealWaits();
  /** Rejects with what a timer's callback throws. */
  readonly #failure: Promise<never>;
  #isOver = false;
  /** The first rejection that the script left unhandled. */
  unhandled: { readonly error: unknown } | undefined;

  constructor(
    private readonly harness: Harness,
    private readonly scenario: Scenario,
    rng: Rng,
    choice: FaultChoice | undefined,
  ) {
    let fail!: (error: unknown) => void;
    this.#failure = new Promise((_, reject) => (fail = reject));
    const { clock } = harness;
    this.#faults = choice && new ScenarioFaults(harness, rng.split(), choice, fail);
    this.surroundings = {
      clock,
      timers: new VirtualTimers(clock, fail),
      random: () => rng.fraction(),
      onUnhandled: (error) => void (this.unhandled ??= { error }),
    };
  }

  /** The random faults that have begun. */
  get steps(): readonly FaultStep[] {
    return this.#faults?.steps ?? [];
  }

  /** Whatever the script leaves running goes no further than its next timer or call. */
  async play(): Promise<void> {
    const { recorder } = this.harness;
    recorder.beforeCall = () => this.#faults?.beforeCall();
    try {
      await Promise.race([this.scenario(this.#tools()), this.#watch(), this.#failure]);
    } finally {
      this.#isOver = true;
      this.surroundings.timers.stop();
      recorder.beforeCall = undefined;
      // The script's bucket handles send nothing from now on.
      recorder.era += 1;
    }
    await Promise.race([this.#faults?.end(), this.#failure]);
  }

  overtimeError(limitMs: number): RingdexError {
    return this.#stuckError(
      `within ${limitMs} virtual ms`,
      'it may poll for something that never comes, or need a higher limitMs',
    );
  }

  /** Names the real I/O that the script began, or else makes a `guess`. */
  #stuckError(when: string, guess: string): RingdexError {
    const waits = this.#realWaits();
    const cause =
      waits.length > 0
        ? `it waits for ${waits.join(' or ')}. That gets no turn in a scenario, so do it beforehand`
        : guess;
    return new RingdexError('TIMEOUT', `the scenario did not end ${when}: ${cause}`);
  }

  #tools(): ScenarioTools {
    const { clock, random, timers } = this.surroundings;
    return {
      cluster: fenced(this.harness.cluster, () => this.#isOver),
      sleep: async (ms) => {
        if (!Number.isFinite(ms) || ms < 0)
          throw invalidArgument(`sleep takes a number of milliseconds from 0, not ${show(ms)}`);
        await timers.sleep(ms);
      },
      random,
      now: () => clock.elapsed(),
      heal: () => (this.#isOver ? never() : unlessOver(this.#heal(), () => this.#isOver)),
    };
  }

  async #heal(): Promise<void> {
    const { harness } = this;
    harness.recorder.event({ topic: 'cluster', label: 'healing', nodes: [] });
    const ending = this.#faults?.end();
    await undoFaults(harness);
    await ending;
    await harness.cluster.settle({ timeoutMs: HEALING_MS });
  }

  async #watch(): Promise<void> {
    const { clock, timers } = this.surroundings;
    const { entries } = this.harness.recorder;
    for (let [seen, firedBefore] = [-1, 0]; !this.#isOver; await clock.sleep(IDLE_MS_MAX)) {
      if (seen !== entries.length) {
        [seen, firedBefore] = [entries.length, timers.firings];
        continue;
      }
      const isActive = timers.isWaiting || clock.elapsed() - timers.wokeAtMs <= IDLE_MS_MAX || this.harness.isBusy;
      const firingsMax = this.#realWaits().length > 0 ? IDLE_FIRINGS_MAX.besideIo : IDLE_FIRINGS_MAX.alone;
      if (isActive && timers.firings - firedBefore <= firingsMax) continue;
      const guess =
        'it may be waiting for a message that nobody sends, for `import()`, or for a real thread, as in zlib or crypto';
      throw this.#stuckError('and has stopped making calls', guess);
    }
  }
}

/** Settles as `promise` does, unless the scenario is over by then. */
function unlessOver<Result>(promise: Promise<Result>, isOver: () => boolean): Promise<Result> {
  return promise.finally(() => (isOver() ? never() : undefined));
}

/** Wraps a cluster so that, once `isOver`, no call on it or its buckets returns. A loop left running then stops. */
function fenced(cluster: Cluster, isOver: () => boolean): Cluster {
  const fenceResult = (name: string | symbol, result: unknown): unknown => {
    const isIterable = name === 'stream' || name === 'changes';
    if (isIterable && isOver()) return { next: never, [Symbol.asyncIterator]: () => ({ next: never }) };
    if (name === 'bucket' || isIterable || name === Symbol.asyncIterator) return fence(result as object);
    return types.isPromise(result) ? unlessOver(result, isOver) : result;
  };
  const fence = <Target extends object>(target: Target): Target =>
    new Proxy(target, {
      get(_, name): unknown {
        const found: unknown = Reflect.get(target, name);
        if (typeof found !== 'function') return found;
        return (...given: unknown[]) => fenceResult(name, Reflect.apply(found, target, given));
      },
    });
  return fence(cluster);
}
