import type { NodeName } from '../ring/ring.js';
import type { Clock, Timer } from '../runtime/runtime.js';
import type { Failure, Message, Reply, Transport } from '../runtime/transport.js';
import type { Health } from './health.js';

export interface Patience {
  /** The message is sent again after this long, and a reply to any of the attempts counts. */
  readonly attemptMs: number;
  readonly totalMs: number;
  /** Work that nobody is waiting for does not keep the process alive, and does not by itself condemn a link. */
  readonly background: boolean;
}

export type Cancel = () => void;

const PROBE_DOUBLINGS_MAX = 2;

/** Sends messages until they are answered or given up, and tells `Health` what that shows. */
export class Network {
  readonly #transport: Transport;
  readonly #clock: Clock;
  readonly #health: Health;
  /** Background messages under way. Requests have ended before the network closes. */
  readonly #pending = new Set<Cancel>();
  /** The pings under way and the probes waiting their turn, by link. */
  readonly #pings = new Map<string, Message>();
  readonly #probes = new Map<string, Timer>();
  #closed = false;
  readonly attemptMs: number;

  constructor(transport: Transport, clock: Clock, health: Health, timeoutMs: number) {
    this.#transport = transport;
    this.#clock = clock;
    this.#health = health;
    this.attemptMs = timeoutMs / 10;
  }

  /** Calls `done` exactly once. Cancelling ends the wait at once, as a silence that blames nobody. */
  send(message: Message, patience: Patience, done: (reply: Reply) => void): Cancel {
    const clock = this.#clock;
    const sentAt = clock.elapsed();
    const version = this.#health.version;
    let timer: Timer | undefined;
    let graces = 1;
    let isFinished = false;
    const finish = (reply: Reply): void => {
      if (isFinished) return;
      isFinished = true;
      if (patience.background) this.#pending.delete(cancel);
      timer?.cancel();
      done(reply);
    };
    const cancel = (): void => finish(silence(message));
    const onReply = (reply: Reply): void => {
      if (!reply.ok && reply.reason === 'down') this.#noteDown(reply.node, version);
      // A hasty caller may have given up on a link that is well.
      else if (this.#health.version !== version && clock.elapsed() - sentAt < this.attemptMs) this.#noteUp(message);
      finish(reply);
    };
    const wait = (ms: number, leftMs: number): void => {
      const dueAt = clock.elapsed() + ms;
      timer = clock.after(ms, () => expire(ms, leftMs, clock.elapsed() - dueAt), !patience.background);
    };
    const expire = (ms: number, leftMs: number, lateMs: number): void => {
      // If this process was stalled, so was the node, and its reply may be next in line.
      if (lateMs > this.attemptMs / 4 && graces-- > 0) return wait(ms, leftMs);
      const isLast = leftMs <= ms;
      if (message.kind !== 'ping' && patience.background) this.#ping(message.from, message.to, 0);
      if (isLast && !patience.background) this.#suspect(message.from, message.to, 0);
      if (isLast) cancel();
      else attempt(leftMs - ms);
    };
    const attempt = (leftMs: number): void => {
      this.#transport.send(message, onReply);
      wait(Math.min(patience.attemptMs, leftMs), leftMs);
    };
    if (patience.background) this.#pending.add(cancel);
    if (this.#closed) void Promise.resolve().then(cancel);
    else attempt(patience.totalMs);
    return cancel;
  }

  /** Tries every suspected link now, rather than when its probe is due. */
  probeAll(): void {
    for (const { from, to } of this.#health.suspicions()) {
      // A ping that is already under way may have been lost.
      this.#pings.delete(`${from} ${to}`);
      this.#ping(from, to, 0);
    }
  }

  /** Gives up every message, and sends no more. */
  close(): void {
    this.#closed = true;
    for (const cancel of this.#pending) cancel();
    for (const timer of this.#probes.values()) timer.cancel();
  }

  #noteDown(node: NodeName, versionAtSend: number): void {
    // A refusal from before the node's latest start says nothing about it now.
    if ((this.#health.runOf(node) ?? Infinity) < versionAtSend) this.#health.setRunning(node, false);
  }

  #noteUp({ from, to }: Message): void {
    this.#health.setReachable(from, to, true);
  }

  #suspect(from: NodeName, to: NodeName, failures: number): void {
    if (this.#closed || !this.#health.isRunning(from) || !this.#health.isRunning(to)) return;
    const link = `${from} ${to}`;
    this.#probes.get(link)?.cancel();
    const probe = (): void => {
      this.#probes.delete(link);
      if (!this.#health.reaches(from, to)) this.#ping(from, to, failures + 1);
    };
    this.#probes.set(
      link,
      this.#clock.after(this.attemptMs * 2 ** Math.min(failures, PROBE_DOUBLINGS_MAX), probe, false),
    );
    if (!this.#health.setReachable(from, to, false)) return;
    // A node that reaches nobody is cut off, so the others need not each wait to learn that.
    const others = this.#health.coordinators.filter((node) => node !== from);
    if (others.length > 2 && others.every((node) => !this.#health.reaches(from, node))) {
      for (const node of others) if (this.#health.reaches(node, from)) this.#suspect(node, from, 0);
    }
    // Find out which end is at fault, so that no other request has to wait to learn it.
    for (const node of this.#health.coordinators) {
      if (this.#health.reaches(from, node)) this.#ping(from, node, 0);
      if (this.#health.reaches(node, to)) this.#ping(node, to, 0);
    }
  }

  #ping(from: NodeName, to: NodeName, failures: number): void {
    const link = `${from} ${to}`;
    if (this.#closed || this.#pings.has(link)) return;
    const message: Message = { from, to, kind: 'ping', vnodes: [], body: { op: 'ping' } };
    const patience = { attemptMs: this.attemptMs / 2, totalMs: this.attemptMs, background: true };
    this.#pings.set(link, message);
    this.send(message, patience, (reply) => {
      if (this.#pings.get(link) !== message) return;
      this.#pings.delete(link);
      if (reply.ok) this.#noteUp(message);
      else if (reply.reason === 'silent') this.#suspect(from, to, failures);
    });
  }
}

function silence({ from, to }: Message): Failure {
  return {
    ok: false,
    reason: 'silent',
    detail: from === to ? `a message within ${to} went unanswered` : `${to} did not answer ${from}`,
  };
}
