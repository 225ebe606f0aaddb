import { Call, type CallOptions } from '../control/call.js';
import type { Catalog } from '../control/catalog.js';
import type { Control } from '../control/control.js';
import { invalidArgument, RingdexError, show } from '../errors.js';
import type { Injector } from '../faults/injector.js';
import { Keeper } from '../heal/keeper.js';
import { Foreman } from '../jobs/foreman.js';
import { Planner } from '../query/planner.js';
import { ReadAhead } from '../query/read-ahead.js';
import { Meter } from './metrics.js';
import type { ActiveQuery } from './query-types.js';

/** What a cluster's handles share. It knows which calls are under way, so that closing can wait for them. */
export class Engine {
  readonly control: Control;
  readonly injector: Injector;
  readonly keeper: Keeper;
  readonly planner = new Planner();
  readonly readAhead = new ReadAhead();
  readonly foreman: Foreman;
  readonly meter: Meter;
  readonly queries = new Set<ActiveQuery>();
  lastQueryId = 0;
  #calls = 0;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #onQuiet: (() => void) | undefined;
  #closed: Promise<void> | undefined;

  constructor(control: Control, injector: Injector) {
    this.injector = injector;
    this.control = control;
    this.keeper = new Keeper(control);
    this.foreman = new Foreman(control, this.planner, this.keeper.supervisor);
    this.meter = new Meter(control);
  }

  get isBusy(): boolean {
    return this.#calls > 0 || this.control.jobs.size > 0;
  }

  async open(): Promise<void> {
    await this.keeper.open();
    this.foreman.resume();
  }

  checkOpen(): void {
    if (this.control.closing) throw new RingdexError('CLOSED', 'the cluster is closed');
  }

  checkMember(node: unknown, subject = 'the call'): void {
    const { members } = this.control;
    if (members.has(node as string)) return;
    throw invalidArgument(
      `${subject} names an unknown node, ${show(node)}; the nodes are ${[...members.keys()].join(', ')}`,
    );
  }

  call(options: CallOptions): Call {
    if (options.via !== undefined) this.checkMember(options.via, 'via');
    this.control.lastRequestAt = this.control.runtime.clock.elapsed();
    return new Call(this.control, options);
  }

  /** Whatever `work` throws becomes a rejection. */
  async run<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    this.checkOpen();
    this.#calls += 1;
    try {
      return await work();
    } finally {
      if (--this.#calls === 0) this.#onQuiet?.();
    }
  }

  /** Changes to nodes take effect in the order in which they were asked for, awaited or not. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.run(() => {
      const done = this.#lastTurn.then(work);
      this.#lastTurn = done.catch(() => {});
      return done;
    });
  }

  /** Changes bucket types or props. `prepare` checks the arguments, and returns the change for `Saver.commit`. */
  changeCatalog(prepare: () => (catalog: Catalog) => void): Promise<void> {
    return this.run(() => {
      const change = prepare();
      return this.control.saver.commit(({ catalog }) => change(catalog));
    });
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    const { control } = this;
    control.closing = true;
    control.changes.notify();
    control.closure.notify();
    this.queries.clear();
    this.injector.healAll();
    if (this.#calls > 0) await new Promise<void>((resolve) => (this.#onQuiet = resolve));
    await this.foreman.idle();
    try {
      await this.keeper.close();
      await control.saveClosed();
    } finally {
      await control.runtime.disk.close();
    }
  }
}
