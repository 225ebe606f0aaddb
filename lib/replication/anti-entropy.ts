import type { RequestContext } from '../rpc/request.js';
import type { Events, RepairResult } from '../runtime/telemetry.js';
import { listed, RingdexError } from '../util/errors.js';
import type { Shutdown } from '../util/signal.js';
import { type Finding, repairPass, type RepairPassDeps } from './repair-pass.js';

/** The background pass stops for the tick after this many steps, or records read. */
const TICK_STEPS_MAX = 16;
const TICK_READ_MAX = 1024;
const TICKS_BEFORE_FIRST = 5;
const TICKS_BETWEEN = 30;

/** Finds and repairs differences that nothing else knows of, such as damage on disk. It runs on request, and slowly always. */
export class AntiEntropy {
  #pass: AsyncGenerator<Finding, void> | undefined;
  #ticksToWait = TICKS_BEFORE_FIRST;
  #work: Promise<void> | undefined;

  constructor(
    private readonly passDeps: RepairPassDeps,
    private readonly events: Events,
    private readonly shutdown: Shutdown,
  ) {}

  /** Runs a full pass now. */
  async repairAll(request: RequestContext): Promise<RepairResult> {
    const result = { objectsRepaired: 0, entriesRepaired: 0 };
    const beyondRepair = new Set<number>();
    for (const pass = repairPass(this.passDeps); ; request.noteProgress()) {
      const { done, value: finding } = await request.race(pass.next(), 'the repair did not finish');
      request.checkOpen('the cluster was closed during the repair');
      if (done) break;
      if (finding.failure)
        throw new RingdexError('COVERAGE_INCOMPLETE', `the repair could not check every replica: ${finding.failure}`);
      result.objectsRepaired += finding.objectsRepaired ?? 0;
      result.entriesRepaired += finding.entriesRepaired ?? 0;
      for (const partition of finding.beyondRepair ?? []) beyondRepair.add(partition);
      this.#announce(finding);
    }
    if (beyondRepair.size === 0) return result;
    const partitions = [...beyondRepair].sort((a, b) => a - b);
    const message = `partitions ${listed(partitions)} hold objects that are damaged on every replica: put or delete those again`;
    throw new RingdexError('CORRUPT', message, { partitions });
  }

  /** Takes the background pass a little further. */
  tick(): void {
    if (this.#work || this.#ticksToWait-- > 0) return;
    this.#work = this.#advance().finally(() => (this.#work = undefined));
  }

  async idle(): Promise<void> {
    await this.#work;
  }

  async #advance(): Promise<void> {
    this.#pass ??= repairPass(this.passDeps);
    for (let steps = 0, read = 0; steps < TICK_STEPS_MAX && read < TICK_READ_MAX && !this.shutdown.hasBegun; steps++) {
      const { done, value: finding } = await this.#pass.next();
      if (done) {
        this.#pass = undefined;
        this.#ticksToWait = TICKS_BETWEEN;
        return;
      }
      read += finding.read;
      this.#announce(finding);
    }
  }

  #announce({ objectsRepaired = 0, entriesRepaired = 0 }: Finding): void {
    if (objectsRepaired + entriesRepaired > 0) this.events.emit('repair', { objectsRepaired, entriesRepaired });
  }
}
