import type { MetadataStore } from '../metadata/store.js';
import type { NodeReply, NodeRequest, Op } from '../protocol/messages.js';
import { checkMember } from '../ring/node-name.js';
import type { NodeName, Replica } from '../ring/ring.js';
import type { Clock, Disk, Message, MessageKind, Reply } from '../runtime/runtime.js';
import { ignoreFailure, RingdexError } from '../util/errors.js';
import { TIMER_MS_MAX } from '../util/limits.js';
import type { Admit, Queuer } from '../util/semaphore.js';
import { abortError, abortListeners, type Shutdown, type Signal } from '../util/signal.js';
import { queueTask } from '../util/fake-timers.js';
import type { Exchange } from './exchange.js';
import type { FailureDetector } from './failure-detector.js';
import type { Network } from './network.js';
import { RequestTimer } from './request-timer.js';

export interface RequestSettings {
  readonly via?: NodeName | undefined;
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Nobody depends on the outcome, so its messages are background work. */
  readonly isOptional?: boolean;
  /** It may be ended by `abort`, as well as by a signal. */
  readonly isAbortable?: boolean;
}

/** Whether a replica is worth asking. */
export type Usable = (replica: Replica) => boolean;

type Cancel = () => void;

/** A replica that has refused a request this often is not asked again. */
const REFUSALS_MAX = 2;

export interface RequestDeps {
  readonly clock: Clock;
  readonly disk: Pick<Disk, 'longestWaitMs'>;
  readonly network: Network;
  readonly detector: FailureDetector;
  readonly metadataStore: Pick<MetadataStore, 'save' | 'secureTime'>;
  /** Notified when something that a request may be waiting for has changed, such as a shard or a node's health. */
  readonly changes: Signal;
  readonly shutdown: Shutdown;
  readonly timeoutMs: number;
}

/** Begins a cluster's requests. */
export class Requests {
  /** When a client's request last began, by the monotonic clock. */
  lastClientAt = -Infinity;

  constructor(
    private readonly deps: RequestDeps,
    private readonly members: ReadonlyMap<NodeName, unknown>,
  ) {}

  /** Begins a request for the cluster's own work. */
  begin(settings: RequestSettings = {}): RequestContext {
    return new RequestContext(this.deps, settings);
  }

  /** Begins a client's request. Background copying slows down while these keep coming. */
  beginForClient(settings: RequestSettings): RequestContext {
    if (settings.via !== undefined) checkMember(this.members, settings.via, 'via');
    this.lastClientAt = this.deps.clock.elapsed();
    return this.begin(settings);
  }
}

/** One request on its way through the ring: its deadline, its coordinator, and what has failed it so far. */
export class RequestContext implements Queuer {
  readonly timeoutMs: number;
  /** The node that sends this request's messages. */
  coordinator: NodeName = '';
  /** Whether any node has answered. */
  answered = false;
  /** Why the latest message failed. */
  lastFailure: string | undefined;
  sawDamage = false;
  readonly #timer: RequestTimer;
  #isAborted = false;
  /** What `abort` must wake. */
  readonly #waits: Cancel[] | undefined;
  #silences: Map<NodeName, number> | undefined;
  #refusals: Map<string, number> | undefined;

  constructor(
    private readonly deps: RequestDeps,
    private readonly options: RequestSettings,
  ) {
    this.#waits = options.isAbortable ? [] : undefined;
    this.timeoutMs = options.timeoutMs ?? deps.timeoutMs;
    this.#timer = new RequestTimer(deps.clock, this.timeoutMs, options.timeoutMs !== undefined);
  }

  get #now(): number {
    return this.deps.clock.elapsed();
  }

  get leftMs(): number {
    return this.#timer.leftMs;
  }

  /** The time, unless trouble has used up the default timeout: what `Semaphore.leave` wants to know. */
  get progressAt(): number | undefined {
    return this.#timer.isStrict || this.leftMs > 0 ? this.#now : undefined;
  }

  /** A request with the same options and deadline, whose failures this one does not learn of. */
  fork(): RequestContext {
    const twin = new RequestContext(this.deps, this.options);
    this.#timer.copyTo(twin.#timer);
    return twin;
  }

  /** Starts the timeout again. */
  renew(): void {
    this.#timer.reset();
    this.answered = false;
    this.#silences = undefined;
    this.#refusals = undefined;
  }

  /** The default timeout is for each step of a long request. One that the caller gave is for all of it. */
  noteProgress(): void {
    if (!this.#timer.isStrict) this.renew();
  }

  abort(): void {
    this.#isAborted = true;
    for (const cancel of this.#waits!.splice(0)) cancel();
  }

  checkAborted(): void {
    const { signal } = this.options;
    if (this.#isAborted || signal?.aborted) throw abortError(signal);
  }

  /** Throws `CLOSED` once the cluster has begun to close. */
  checkOpen(message?: string): void {
    this.deps.shutdown.check(message);
  }

  timeout(what: string, partitions?: readonly number[]): RingdexError {
    const detail = this.lastFailure ? `: ${this.lastFailure}` : '';
    return new RingdexError('TIMEOUT', `${what} within ${this.timeoutMs} ms${detail}`, partitions && { partitions });
  }

  /**
   * Picks a coordinator from which `plan` succeeds. A plan that is `wary` avoids every link and replica that has failed
   * lately. Otherwise all that might still answer is tried again.
   */
  route<Plan>(wary: boolean, plan: (usable: Usable) => Plan | undefined): Plan | undefined {
    const { detector } = this.deps;
    const { via } = this.options;
    for (const from of via === undefined ? detector.coordinators : [via]) {
      if (!detector.isRunning(from)) continue;
      this.coordinator = from;
      const found = plan((replica) => this.#isUsable(from, replica, wary));
      // Without wariness, every coordinator would see the same.
      if (found !== undefined || !wary) return found;
    }
    return;
  }

  /** Picks another coordinator if the request's own has stopped, as it may while a stream is idle. */
  replaceStoppedCoordinator(): void {
    if (!this.deps.detector.isRunning(this.coordinator)) this.route(false, () => true);
  }

  /** Whether a wary plan depends on nothing but the coordinator and the cluster's health. */
  get isUntroubled(): boolean {
    return this.#refusals === undefined;
  }

  /** Why no coordinator can be had, if so. */
  get noCoordinator(): string | undefined {
    const { via } = this.options;
    if (via !== undefined) return this.deps.detector.isRunning(via) ? undefined : `the coordinator, ${via}, is stopped`;
    return this.deps.detector.coordinators.length === 0 ? 'every node is stopped' : undefined;
  }

  /** Sends from the coordinator. Each silence of a node doubles the attempts that it gets, up to `leftMs`. */
  send<Name extends Op>(
    to: NodeName,
    kind: MessageKind,
    vnodes: readonly number[],
    body: NodeRequest<Name> & { op: Name },
    leftMs: number = this.leftMs,
  ): Promise<Reply<NodeReply<Name>>> {
    return new Promise((resolve) =>
      this.#post({ from: this.coordinator, to, kind, vnodes, body }, leftMs, resolve as (reply: Reply) => void),
    );
  }

  /** Sends a message to each replica, and resolves with the replies in their order. */
  sendToEach<Name extends Op>(
    replicas: readonly Replica[],
    kind: MessageKind,
    bodyFor: (vnode: number) => NodeRequest<Name> & { op: Name },
    leftMs: number = this.leftMs,
  ): Promise<Reply<NodeReply<Name>>[]> {
    return new Promise((resolve) => {
      const replies: Reply<NodeReply<Name>>[] = [];
      let missing = replicas.length;
      if (missing === 0) resolve(replies);
      replicas.forEach(({ vnode, node }, at) => {
        this.#post(
          { from: this.coordinator, to: node, kind, vnodes: [vnode], body: bodyFor(vnode) },
          leftMs,
          (reply) => {
            replies[at] = reply as Reply<NodeReply<Name>>;
            if (--missing === 0) resolve(replies);
          },
        );
      });
    });
  }

  #post(message: Message, leftMs: number, done: (reply: Reply) => void): void {
    const attemptMs = this.timeoutMs / 10;
    const attempts = (message.kind === 'put' ? 2 : 1) * 2 ** (this.#silences?.get(message.to) ?? 0);
    const retry = {
      attemptMs,
      totalMs: Math.min(attempts * attemptMs, leftMs),
      workingMsMax: this.#timer.isStrict ? leftMs : Infinity,
      background: this.options.isOptional ?? false,
    };
    const exchange = this.deps.network.send(message, retry, (reply) => {
      if (cancel) this.#unwatch(cancel);
      if (!reply.ok || exchange.silentMs > 0 || this.#timer.isRunning) this.#charge(exchange);
      this.#note(message, reply);
      done(reply);
    });
    const cancel = (this.#waits ?? this.options.signal) && ((): void => exchange.cancel());
    if (cancel) this.#watch(cancel);
  }

  /** Counts an exchange against the timeout. Only its silences count, and not the time that a node worked or the host stalled. */
  #charge({ sentAt, silentMs, retry }: Exchange): void {
    const otherMs = this.#now - sentAt - silentMs;
    this.#timer.start(sentAt);
    if (otherMs > retry.attemptMs) this.#timer.excuse(otherMs);
  }

  /** Waits for a shard or a node to change, for at most `ms`. It may end sooner, so call it in a loop. */
  async awaitChange(ms: number): Promise<void> {
    const { changes, disk, network } = this.deps;
    if (this.#timer.isStrict) return this.idle(changes, ms);
    const [start, sliceMs] = [this.#now, Math.min(ms, network.attemptMs)];
    this.#timer.start(start);
    await this.idle(changes, sliceMs);
    const isHostBusy = network.slowAt >= start || (disk.longestWaitMs?.() ?? 0) >= network.attemptMs / 2;
    if (isHostBusy) this.#timer.excuseForNow(this.#now - start);
    else this.#timer.excuse(this.#now - start - sliceMs);
  }

  /** Waits for a signal, for at most `ms`. It is no trouble, so only a bound that the caller gave runs meanwhile. */
  async rest(signal: Signal, ms: number = Infinity): Promise<void> {
    const start = this.#now;
    await this.idle(signal, this.#timer.isStrict ? Math.min(ms, this.leftMs) : ms);
    this.#timer.excuse(this.#now - start);
  }

  /** Waits until this revision of the metadata is on disk. */
  awaitSave(revision?: number): Promise<void> {
    return this.#awaitDisk(this.deps.metadataStore.save(revision));
  }

  /** Call before showing that something has expired, so that no crash can bring it back. */
  secureExpiry(expiresAt: number): Promise<void> | undefined {
    const saving = this.deps.metadataStore.secureTime(expiresAt);
    // Reads go on while the disk is full.
    return saving && this.#awaitDisk(saving.catch(ignoreFailure));
  }

  /** A slow disk is no trouble, so the wait does not count against the default timeout. */
  async #awaitDisk(saving: Promise<void>): Promise<void> {
    const start = this.#now;
    await this.race(saving, 'the metadata was not saved');
    this.#timer.excuse(this.#now - start);
  }

  /** Waits for a signal or an abort, for at most `ms`, whatever time the request has left. */
  idle(signal: Signal, ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        timer.cancel();
        unsubscribe();
        this.#unwatch(wake);
        resolve();
      };
      const timer = this.deps.clock.after(Math.min(ms, TIMER_MS_MAX), wake, true);
      const unsubscribe = signal.once(wake);
      this.#watch(wake);
    });
  }

  /** Waits under a limit on speed. That time does not count towards the timeout. */
  async pause(ms: number): Promise<void> {
    const start = this.#now;
    for (let leftMs = ms; leftMs >= 1; leftMs = start + ms - this.#now) {
      this.checkOpen();
      await this.idle(this.deps.shutdown, leftMs);
      this.checkAborted();
    }
    this.#timer.postpone(this.#now - start);
  }

  /** Waits for work that has timeouts of its own, unless the caller gave a bound or aborts. */
  race<Result>(work: Promise<Result>, what: string): Promise<Result> {
    let end: () => void;
    return new Promise<Result>((resolve, reject) => {
      const giveUp = (): void => reject(this.timeout(what));
      const ms = this.#timer.isStrict ? this.leftMs : TIMER_MS_MAX;
      // The timer also keeps the process alive, which background work does not.
      const timer = this.deps.clock.after(ms, giveUp, true);
      this.#watch(giveUp);
      void work.then(resolve, reject);
      end = (): void => {
        timer.cancel();
        this.#unwatch(giveUp);
      };
    }).finally(() => {
      end();
      this.checkAborted();
    });
  }

  /** Under the default timeout, time in a line does not count for as long as those ahead get their answers. */
  queue(join: (admit: Admit) => void): Promise<void> {
    const { isStrict } = this.#timer;
    const joinedAt = this.#now;
    return new Promise<void>((resolve, reject) => {
      let waiting = true;
      const end = (): boolean => {
        timer?.cancel();
        this.#unwatch(giveUp);
        const was = waiting;
        waiting = false;
        return was;
      };
      const giveUp = (): void => {
        if (end()) reject(this.timeout('the calls ahead of this one did not finish'));
      };
      const timer = isStrict ? this.deps.clock.after(this.leftMs, giveUp, true) : undefined;
      this.#watch(giveUp);
      join((stuckSince) => {
        if (!isStrict && (stuckSince ?? Infinity) > joinedAt) this.#timer.reset();
        if (stuckSince !== undefined) this.#timer.start(Math.max(joinedAt, stuckSince));
        resolve();
        return end();
      });
    }).catch((error: unknown) => {
      this.checkAborted();
      throw error;
    });
  }

  #isUsable(from: NodeName, { vnode, node }: Replica, wary: boolean): boolean {
    const { detector } = this.deps;
    const refusals = this.#refusals?.get(`${node} ${vnode}`) ?? 0;
    return wary ? refusals === 0 && detector.reaches(from, node) : refusals < REFUSALS_MAX && detector.isRunning(node);
  }

  #note({ to, vnodes }: Message, reply: Reply): void {
    if (reply.ok) {
      this.answered = true;
      return;
    }
    this.lastFailure = reply.detail;
    this.sawDamage ||= reply.reason === 'damaged';
    if (reply.reason === 'silent') count((this.#silences ??= new Map()), to);
    else if (reply.reason !== 'down')
      for (const vnode of vnodes) count((this.#refusals ??= new Map()), `${to} ${vnode}`);
  }

  #watch(cancel: Cancel): void {
    const { signal } = this.options;
    if (this.#isAborted || signal?.aborted) return queueTask(cancel);
    this.#waits?.push(cancel);
    if (signal) abortListeners(signal).add(cancel);
  }

  #unwatch(cancel: Cancel): void {
    const { signal } = this.options;
    const at = this.#waits?.indexOf(cancel) ?? -1;
    if (at >= 0) this.#waits!.splice(at, 1);
    if (signal) abortListeners(signal).delete(cancel);
  }
}

function count(counts: Map<string, number>, key: string): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}
