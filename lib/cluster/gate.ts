import { RequestContext, type RequestSettings } from '../rpc/request.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Control } from '../metadata/store.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import type { FaultInjector } from '../faults/injector.js';
import { Maintenance } from './maintenance.js';
import { JobManager } from '../jobs/manager.js';
import { Planner } from '../query/planner.js';
import { ReadAhead } from '../query/sizing.js';
import { Meter } from './metrics.js';
import type { ActiveQuery } from '../api/query-types.js';

/** What a cluster's handles share. It knows which calls are under way, so that closing can wait for them. */
export class Engine {
  readonly control: Control;
  readonly injector: FaultInjector;
  readonly maintenance: Maintenance;
  readonly planner = new Planner();
  readonly readAhead = new ReadAhead();
  readonly jobManager: JobManager;
  readonly meter: Meter;
  readonly queries = new Set<ActiveQuery>();
  lastQueryId = 0;
  #calls = 0;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #onQuiet: (() => void) | undefined;
  #closed: Promise<void> | undefined;

  constructor(control: Control, injector: FaultInjector) {
    this.injector = injector;
    this.control = control;
    this.maintenance = new Maintenance(control);
    this.jobManager = new JobManager(control, this.planner, this.maintenance.supervisor);
    this.meter = new Meter(control);
  }

  get isBusy(): boolean {
    return this.#calls > 0 || this.control.jobs.size > 0;
  }

  async open(): Promise<void> {
    await this.maintenance.open();
    this.jobManager.resume();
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

  call(options: RequestSettings): RequestContext {
    if (options.via !== undefined) this.checkMember(options.via, 'via');
    this.control.lastRequestAt = this.control.runtime.clock.elapsed();
    return new RequestContext(this.control, options);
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
    await this.jobManager.idle();
    try {
      await this.maintenance.close();
      await control.saveClosed();
    } finally {
      await control.runtime.disk.close();
    }
  }
}
