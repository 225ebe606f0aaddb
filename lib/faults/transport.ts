import type { NodeRequest } from '../protocol/messages.js';
import type { NodeName } from '../ring/ring.js';
import type { Clock, DeliveryStatus, Handler, Message, Random, Reply, Transport } from '../runtime/runtime.js';
import { TIMER_MS_MAX } from '../util/limits.js';
import { ActiveList, Rule } from './rule.js';
import { concerns, type Target } from './target.js';
import type { FaultBounds, HoldFault, MessageRule } from './types.js';

/** A request on its way out, or its reply on the way back. */
export interface Packet {
  readonly message: Message;
  readonly phase: 'request' | 'reply';
}

export type PacketTest = (packet: Packet) => boolean;

/** Sends a packet on. `onDealtWith` is called once it has been answered, delivered or caught by another fault. */
export type Forward = (onDealtWith?: () => void) => void;

export interface Interceptor {
  readonly rule: Rule;
  readonly matches: PacketTest;
  /** Forwards the packet any number of times, now or later. */
  act(forward: Forward): void;
}

/** A message rule whose bucket and key have been looked up. */
export type TargetedRule = Omit<MessageRule, 'bucket' | 'key'> & { readonly target?: Target | undefined };

export function matcherOf({ from, to, vnode, kind, target, phase = 'request' }: TargetedRule): PacketTest {
  return ({ message, phase: actual }) =>
    actual === phase &&
    (from === undefined || from === message.from) &&
    (to === undefined || to === message.to) &&
    (kind === undefined || kind === message.kind) &&
    (vnode === undefined || message.vnodes.includes(vnode)) &&
    (target === undefined || concerns(message.body as NodeRequest, target));
}

/** Matches what travels between groups; with `oneWay`, only from an earlier group to a later one. */
export function crossing(groups: readonly (readonly NodeName[])[], oneWay: boolean): PacketTest {
  const sides = new Map(groups.flatMap((group, side) => group.map((node) => [node, side] as const)));
  return ({ message: { from, to }, phase }) => {
    const step = ((sides.get(to) ?? Number.NaN) - (sides.get(from) ?? Number.NaN)) * (phase === 'request' ? 1 : -1);
    return step > 0 || (step < 0 && !oneWay);
  };
}

/** Passes each request and reply through the rules, in the order in which they were made. */
export class FaultyTransport implements Transport {
  readonly interceptors = new ActiveList<Interceptor>();
  readonly #inner: Transport;

  constructor(inner: Transport) {
    this.#inner = inner;
  }

  listen(node: NodeName, handler: Handler | undefined): void {
    this.#inner.listen(node, handler);
  }

  send(message: Message, onReply: (reply: Reply) => void, receipt: DeliveryStatus): void {
    if (this.interceptors.items.length === 0) return this.#deliver(message, onReply, receipt);
    pass(this.interceptors.items, { message, phase: 'request' }, (done) =>
      this.#deliver(message, onReply, receipt, done),
    );
  }

  #deliver(message: Message, onReply: (reply: Reply) => void, receipt: DeliveryStatus, onAnswered?: () => void): void {
    const passBack = (reply: Reply): void => {
      onAnswered?.();
      if (this.interceptors.items.length === 0) return onReply(reply);
      pass(this.interceptors.items, { message, phase: 'reply' }, (done) => {
        onReply(reply);
        done?.();
      });
    };
    this.#inner.send(message, passBack, receipt);
  }
}

function pass(interceptors: readonly Interceptor[], packet: Packet, deliver: Forward, onDealtWith?: () => void): void {
  const at = interceptors.findIndex((interceptor) => interceptor.matches(packet) && interceptor.rule.fires());
  if (at < 0) return deliver(onDealtWith);
  onDealtWith?.();
  interceptors[at]!.act((done) => pass(interceptors.slice(at + 1), packet, deliver, done));
}

/** A rule that keeps the messages that it catches, in order, until they are stepped or the rule is healed. */
export class HoldRule extends Rule implements HoldFault {
  readonly #clock: Clock;
  readonly #held: Forward[] = [];
  readonly #waiters: (() => void)[] = [];

  constructor(bounds: FaultBounds, random: Random, clock: Clock) {
    super(bounds, random);
    this.#clock = clock;
    this.onHeal(() => {
      for (const forward of this.#held.splice(0)) forward();
      this.#wake();
    });
  }

  keep(forward: Forward): void {
    this.#held.push(forward);
    this.#wake();
  }

  async reached(): Promise<void> {
    if (this.#held.length > 0 || this.isHealed) return;
    // The awaited message may come from background work, which does not keep the process alive, so this timer does.
    const keepAlive = this.#clock.after(TIMER_MS_MAX, () => {}, true);
    await new Promise<void>((resolve) => this.#waiters.push(resolve));
    keepAlive.cancel();
  }

  async step(): Promise<void> {
    while (this.#held.length === 0 && !this.isHealed) await this.reached();
    const forward = this.#held.shift();
    if (forward) await new Promise<void>((resolve) => forward(resolve));
    await this.#clock.yield();
  }

  #wake(): void {
    for (const waiter of this.#waiters.splice(0)) waiter();
  }
}
