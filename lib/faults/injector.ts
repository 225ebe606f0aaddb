import type { NodeName } from '../ring/ring.js';
import type { Clock, Runtime } from '../runtime/runtime.js';
import { type FaultyDisk, faultyDisk } from './disk.js';
import { ActiveList, Rule } from './rule.js';
import type { Target } from './target.js';
import {
  crossing,
  FaultyTransport,
  type Forward,
  HoldRule,
  matcherOf,
  type PacketTest,
  type TargetedRule,
} from './transport.js';
import type { CrashOptions, DiskRule, Fault, FaultBounds, HoldFault } from './types.js';
import { FaultyWrites } from './writes.js';

interface Skew {
  readonly rule: Rule;
  /** Undefined for the control plane. */
  readonly node: NodeName | undefined;
  readonly ms: number;
}

/** Wraps a runtime so that rules can make it misbehave. The cluster above sees only what a real fault would show it. */
export class FaultInjector {
  readonly runtime: Runtime;
  readonly writes = new FaultyWrites();
  readonly #disk: FaultyDisk;
  readonly #transport: FaultyTransport;
  readonly #skews = new ActiveList<Skew>();
  readonly #rules = new ActiveList<Rule>();

  constructor(inner: Runtime) {
    this.#disk = faultyDisk(inner.disk);
    this.#transport = new FaultyTransport(inner.transport);
    const clock: Clock = {
      now: (node) => inner.clock.now(node) + this.#skewOf(node),
      elapsed: () => inner.clock.elapsed(),
      suspended: () => inner.clock.suspended?.() ?? 0,
      after: (ms, callback, keepAlive) => inner.clock.after(ms, callback, keepAlive),
      yield: () => inner.clock.yield(),
      block: (ms) => inner.clock.block?.(ms),
      isStarved: () => inner.clock.isStarved(),
    };
    this.runtime = { clock, random: inner.random, transport: this.#transport, disk: this.#disk };
  }

  drop(rule: TargetedRule): Fault {
    return this.#intercept(this.#rule(rule), matcherOf(rule), () => {});
  }

  delay(rule: TargetedRule, ms: number): Fault {
    return this.#intercept(this.#rule(rule), matcherOf(rule), (forward) => this.#later(ms, forward));
  }

  duplicate(rule: TargetedRule, ms: number | undefined): Fault {
    return this.#intercept(this.#rule(rule), matcherOf(rule), (forward) => {
      forward();
      if (ms === undefined) forward();
      else this.#later(ms, forward);
    });
  }

  hold(rule: TargetedRule): HoldFault {
    return this.#hold(rule, matcherOf(rule));
  }

  /** A paused node's messages wait, both ways, as they would in its sockets. */
  pause(node: NodeName): Fault {
    return this.#hold({}, ({ message }) => message.from === node || message.to === node);
  }

  partition(groups: readonly (readonly NodeName[])[], oneWay: boolean): Fault {
    return this.#intercept(this.#rule({}), crossing(groups, oneWay), () => {});
  }

  skew(node: NodeName | undefined, ms: number): Fault {
    const rule = this.#rule({});
    this.#skews.add(rule, { rule, node, ms });
    return rule;
  }

  failDisk(node: NodeName | undefined, given: DiskRule): Fault {
    const rule = this.#rule(given);
    this.#disk.faults.add(rule, { rule, node, error: given.error });
    return rule;
  }

  failWrite(bounds: FaultBounds, target: Target | undefined, isApplied: boolean): Fault {
    const rule = this.#rule(bounds);
    this.writes.faults.add(rule, { rule, target, isApplied });
    return rule;
  }

  stall(ms: number): Fault {
    this.runtime.clock.block!(ms);
    return this.spent(1);
  }

  /** A fault that is already over, and only reports its hits. */
  spent(hits: number): Fault {
    return Object.assign(new Rule({}, this.runtime.random), { hits });
  }

  /** Takes from the closed store of a node that has crashed what the crash was to lose. */
  async lose(node: NodeName, what: CrashOptions['lose'], hasUnsynced: boolean): Promise<void> {
    if (what === 'disk') await this.#disk.discardStore(node);
    if (what === 'unsynced') await this.#disk.loseUnsynced(node, hasUnsynced);
  }

  healAll(): void {
    for (const rule of this.#rules.items) rule.heal();
  }

  #rule(bounds: FaultBounds): Rule {
    const rule = new Rule(bounds, this.runtime.random);
    this.#rules.add(rule, rule);
    return rule;
  }

  #hold(bounds: FaultBounds, matches: PacketTest): HoldRule {
    const hold = new HoldRule(bounds, this.runtime.random, this.runtime.clock);
    this.#rules.add(hold, hold);
    return this.#intercept(hold, matches, (forward) => hold.keep(forward));
  }

  #intercept<Made extends Rule>(rule: Made, matches: PacketTest, act: (forward: Forward) => void): Made {
    this.#transport.interceptors.add(rule, { rule, matches, act });
    return rule;
  }

  #later(ms: number, forward: Forward): void {
    this.runtime.clock.after(ms, () => forward(), false);
  }

  #skewOf(node: NodeName | undefined): number {
    let ms = 0;
    for (const skew of this.#skews.items) if (skew.node === node && skew.rule.fires()) ms += skew.ms;
    return ms;
  }
}
