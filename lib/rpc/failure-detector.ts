import type { NodeName } from '../ring/ring.js';

/** A link on which a message has gone unanswered. */
export interface Suspicion {
  readonly from: NodeName;
  readonly to: NodeName;
}

/** What the cluster has learnt about nodes and the links between them, from stops and failed messages. */
export class FailureDetector {
  /** The running nodes. The number tells one run of a node from the next. */
  readonly #runs = new Map<NodeName, number>();
  readonly #unreachable = new Map<NodeName, Set<NodeName>>();
  #coordinators: NodeName[] = [];
  /** Goes up with every change. */
  version = 0;
  onChange: () => void = () => {};

  isRunning(node: NodeName): boolean {
    return this.#runs.has(node);
  }

  runOf(node: NodeName): number | undefined {
    return this.#runs.get(node);
  }

  /** Whether `to` is running, and no message from `from` has failed to reach it since it last answered. */
  reaches(from: NodeName, to: NodeName): boolean {
    return this.#runs.has(to) && !this.#unreachable.get(from)?.has(to);
  }

  /** The running nodes, with the one that should coordinate first. */
  get coordinators(): readonly NodeName[] {
    return this.#coordinators;
  }

  /** Whether most of the other running nodes cannot reach it. */
  isUnreachable(node: NodeName): boolean {
    const others = this.#coordinators.filter((other) => other !== node);
    return others.filter((other) => !this.reaches(other, node)).length * 2 > others.length;
  }

  *suspicions(): Generator<Suspicion> {
    for (const [from, targets] of this.#unreachable) for (const to of targets) yield { from, to };
  }

  setRunning(node: NodeName, running: boolean): void {
    this.#unreachable.delete(node);
    for (const targets of this.#unreachable.values()) targets.delete(node);
    this.#coordinators = this.#coordinators.filter((other) => other !== node);
    if (running) {
      this.#runs.set(node, this.version);
      this.#coordinators.push(node);
    } else {
      this.#runs.delete(node);
    }
    this.#changed();
  }

  /** Returns whether this was news. */
  setReachable(from: NodeName, to: NodeName, reachable: boolean): boolean {
    if (!this.isRunning(from) || !this.isRunning(to) || this.reaches(from, to) === reachable) return false;
    const targets = this.#unreachable.get(from) ?? new Set();
    if (reachable) targets.delete(to);
    else targets.add(to);
    this.#unreachable.set(from, targets);
    this.#changed();
    return true;
  }

  #changed(): void {
    // One failed link may be the other end's fault, and a new coordinator would have to wait to learn of it again.
    const trouble = (node: NodeName): number => Math.max(1, this.#unreachable.get(node)?.size ?? 0);
    this.#coordinators = this.#coordinators.toSorted((a, b) => trouble(a) - trouble(b));
    this.version += 1;
    this.onChange();
  }
}
