import type { RequestContext } from '../rpc/request.js';
import type { Control } from '../metadata/store.js';
import type { RepairResult } from '../runtime/telemetry.js';
import { listed } from '../rpc/router.js';
import { RingdexError } from '../util/errors.js';
import { type Finding, repairPass } from './repair-pass.js';

/** The background pass stops for the tick after this many steps, or records read. */
const TICK_STEPS_MAX = 16;
const TICK_READ_MAX = 1024;
const TICKS_BEFORE_FIRST = 5;
const TICKS_BETWEEN = 30;

/** Runs a whole pass now. */
export async function repairAll(call: RequestContext): Promise<RepairResult> {
  const { control } = call;
  const result = { objectsRepaired: 0, entriesRepaired: 0 };
  const beyondRepair = new Set<number>();
  const pass = repairPass(control);
  for (;;) {
    const { done, value: finding } = await call.race(pass.next(), 'the repair did not finish');
    if (control.closing) throw new RingdexError('CLOSED', 'the cluster was closed during the repair');
    if (done) break;
    if (finding.setback)
      throw new RingdexError('COVERAGE_INCOMPLETE', `the repair could not check every replica: ${finding.setback}`);
    result.objectsRepaired += finding.objectsRepaired ?? 0;
    result.entriesRepaired += finding.entriesRepaired ?? 0;
    for (const partition of finding.beyondRepair ?? []) beyondRepair.add(partition);
    announce(control, finding);
    call.noteProgress();
  }
  if (beyondRepair.size === 0) return result;
  const partitions = [...beyondRepair].sort((a, b) => a - b);
  const message = `partitions ${listed(partitions)} hold objects that are damaged on every replica: put or delete those again`;
  throw new RingdexError('CORRUPT', message, { partitions });
}

function announce({ events }: Control, { objectsRepaired = 0, entriesRepaired = 0 }: Finding): void {
  if (objectsRepaired + entriesRepaired > 0) events.emit('repair', { objectsRepaired, entriesRepaired });
}

/** The same pass, a little at each tick, over and over. */
export class SlowRepair {
  readonly #control: Control;
  #pass: AsyncGenerator<Finding, void> | undefined;
  #ticksToWait = TICKS_BEFORE_FIRST;
  #work: Promise<void> | undefined;

  constructor(control: Control) {
    this.#control = control;
  }

  tick(): void {
    if (this.#work || this.#ticksToWait-- > 0) return;
    this.#work = this.#advance().finally(() => {
      this.#work = undefined;
    });
  }

  async idle(): Promise<void> {
    await this.#work;
  }

  async #advance(): Promise<void> {
    this.#pass ??= repairPass(this.#control);
    for (let steps = 0, read = 0; steps < TICK_STEPS_MAX && read < TICK_READ_MAX && !this.#control.closing; steps++) {
      const { done, value: finding } = await this.#pass.next();
      if (done) {
        this.#pass = undefined;
        this.#ticksToWait = TICKS_BETWEEN;
        return;
      }
      read += finding.read;
      announce(this.#control, finding);
    }
  }
}
