import type { NodeReply, NodeRequest, Op } from '../protocol/messages.js';
import type { NodeName } from '../ring/ring.js';
import type { Clock, Message, MessageKind, Reply, Timer, Transport } from '../runtime/runtime.js';
import type { Signal } from '../util/signal.js';
import { queueTask } from '../util/fake-timers.js';
import { Deadlines } from './deadlines.js';
import { Exchange, type RetryPolicy, type RpcContext } from './exchange.js';
import type { FailureDetector } from './failure-detector.js';

const PROBE_DOUBLINGS_MAX = 2;

/** Sends messages until they are answered or given up, and tells `FailureDetector` what that shows. */
export class Network {
  readonly #rpc: RpcContext;
  /** Background messages under way. Requests have ended before the network closes. */
  readonly #pending = new Set<Exchange>();
  /** The pings under way and the probes waiting their turn, by link. */
  readonly #pings = new Map<string, Message>();
  readonly #probes = new Map<string, Timer>();
  #closed = false;
  readonly attemptMs: number;
  /** When a node was last found still working on a message after a whole attempt. */
  slowAt = -Infinity;

  constructor(
    transport: Transport,
    private readonly clock: Clock,
    private readonly detector: FailureDetector,
    timeoutMs: number,
  ) {
    this.attemptMs = timeoutMs / 10;
    this.#rpc = {
      transport,
      clock,
      foreground: new Deadlines(clock, true),
      background: new Deadlines(clock, false),
      stallMs: this.attemptMs / 4,
      onReply: (exchange, reply) => this.#onReply(exchange, reply),
      onSilence: (exchange, isLast) => this.#onSilence(exchange, isLast),
      onSlowWork: (now) => (this.slowAt = now),
    };
  }

  /** Calls `done` exactly once. */
  send(message: Message, retry: RetryPolicy, done: (reply: Reply) => void): Exchange {
    const onDone = retry.background
      ? (reply: Reply): void => {
          this.#pending.delete(exchange);
          done(reply);
        }
      : done;
    const exchange: Exchange = new Exchange(this.#rpc, message, retry, this.detector.version, onDone);
    if (retry.background) this.#pending.add(exchange);
    if (this.#closed) queueTask(() => exchange.cancel());
    else exchange.attempt();
    return exchange;
  }

  /** Tries every suspected link now, rather than when its probe is due. */
  probeAll(): void {
    for (const { from, to } of this.detector.suspicions()) {
      // A ping that is already under way may have been lost.
      this.#pings.delete(`${from} ${to}`);
      this.#ping(from, to, 0);
    }
  }

  /** Gives up every message, and sends no more. */
  close(): void {
    this.#closed = true;
    for (const exchange of this.#pending) exchange.cancel();
    for (const timer of this.#probes.values()) timer.cancel();
  }

  #onReply({ message, detectorVersion, sentAt }: Exchange, reply: Reply): void {
    if (!reply.ok && reply.reason === 'down') return this.#noteDown(reply.node, detectorVersion);
    // A hasty caller may have given up on a link that is well.
    if (this.detector.version !== detectorVersion && this.clock.elapsed() - sentAt < this.attemptMs)
      this.#noteUp(message);
  }

  #onSilence({ message: { kind, from, to }, retry }: Exchange, isLast: boolean): void {
    if (retry.background && kind !== 'ping') this.#ping(from, to, 0);
    if (!retry.background && isLast) this.#suspect(from, to, 0);
  }

  #noteDown(node: NodeName, versionAtSend: number): void {
    // A refusal from before the node's latest start says nothing about it now.
    if ((this.detector.runOf(node) ?? Infinity) < versionAtSend) this.detector.setRunning(node, false);
  }

  #noteUp({ from, to }: Message): void {
    this.detector.setReachable(from, to, true);
  }

  #suspect(from: NodeName, to: NodeName, failures: number): void {
    if (this.#closed || !this.detector.isRunning(from) || !this.detector.isRunning(to)) return;
    const link = `${from} ${to}`;
    this.#probes.get(link)?.cancel();
    const probe = (): void => {
      this.#probes.delete(link);
      if (!this.detector.reaches(from, to)) this.#ping(from, to, failures + 1);
    };
    this.#probes.set(
      link,
      this.clock.after(this.attemptMs * 2 ** Math.min(failures, PROBE_DOUBLINGS_MAX), probe, false),
    );
    if (!this.detector.setReachable(from, to, false)) return;
    // A node that reaches nobody is cut off, so the others need not each wait to learn that.
    const others = this.detector.coordinators.filter((node) => node !== from);
    if (others.length > 2 && others.every((node) => !this.detector.reaches(from, node))) {
      for (const node of others) if (this.detector.reaches(node, from)) this.#suspect(node, from, 0);
    }
    // Find out which end is at fault, so that no other request has to wait to learn it.
    for (const node of this.detector.coordinators) {
      if (this.detector.reaches(from, node)) this.#ping(from, node, 0);
      if (this.detector.reaches(node, to)) this.#ping(node, to, 0);
    }
  }

  #ping(from: NodeName, to: NodeName, failures: number): void {
    const link = `${from} ${to}`;
    if (this.#closed || this.#pings.has(link)) return;
    const message: Message = { from, to, kind: 'ping', vnodes: [], body: { op: 'ping' } };
    const retry = {
      attemptMs: this.attemptMs / 2,
      totalMs: this.attemptMs,
      workingMsMax: Infinity,
      background: true,
    };
    this.#pings.set(link, message);
    this.send(message, retry, (reply) => {
      if (this.#pings.get(link) !== message) return;
      this.#pings.delete(link);
      if (reply.ok) this.#noteUp(message);
      else if (reply.reason === 'silent') this.#suspect(from, to, failures);
    });
  }
}

/** Background work met a fault, or was overtaken by a change of the cluster. It is tried again. */
export class RetryableError extends Error {}

const ATTEMPTS = 10;

/** Sends the messages of background work, which has no deadline and can afford to be patient. */
export class BackgroundRpc {
  constructor(
    private readonly network: Network,
    private readonly detector: FailureDetector,
    private readonly changes: Signal,
  ) {}

  /** Resolves to the node's answer, or throws a `RetryableError`. It gives up early if the link comes under suspicion. */
  async send<Name extends Op>(
    from: NodeName,
    to: { readonly node: NodeName; readonly vnode?: number },
    kind: MessageKind,
    body: NodeRequest<Name> & { op: Name },
  ): Promise<NodeReply<Name>> {
    const { attemptMs } = this.network;
    const message = { from, to: to.node, kind, vnodes: to.vnode === undefined ? [] : [to.vnode], body };
    const reply = await new Promise<Reply>((resolve) => {
      const watch = (): void => {
        if (this.detector.reaches(from, to.node)) unsubscribe = this.changes.once(watch);
        else exchange.cancel();
      };
      let unsubscribe = this.changes.once(watch);
      const retry = { attemptMs, totalMs: attemptMs * ATTEMPTS, workingMsMax: Infinity, background: true };
      const exchange = this.network.send(message, retry, (answer) => {
        unsubscribe();
        resolve(answer);
      });
    });
    if (!reply.ok) throw new RetryableError(reply.detail);
    return reply.body as NodeReply<Name>;
  }
}
