// What a cluster reports of itself: its counters and its events.
import { channel } from 'node:diagnostics_channel';
import { EventEmitter } from 'node:events';
import type { NodeName } from '../ring/ring.js';
import { queueTask } from '../util/fake-timers.js';

/** Running totals since the cluster was opened. */
export class Counters {
  /** Rounds of a query in which part of the plan failed and was made again. */
  replans = 0;
  /** Acknowledged writes that a fallback stored. */
  fallbackWrites = 0;
  /** Handoffs that went on from where an earlier one was interrupted. */
  resumedHandoffs = 0;
  /** Late messages that a node refused for their stale fencing tokens. */
  refusedEpochs = 0;
  /** Times that a replica joined an in-sync set by catching up. */
  promotions = 0;
  /** Gets that met a stale copy. */
  readRepairs = 0;
  /** Writes in doubt that a read met, and stored again on a quorum before showing them. */
  settledWrites = 0;
  storesLost = 0;
  /** Runs of a transaction's function that a conflict made void. */
  transactionRetries = 0;
}

/** Data on its way to one vnode, counted in objects. */
export interface Transfer {
  readonly vnode: number;
  readonly from: NodeName;
  readonly to: NodeName;
  readonly done: number;
  readonly total: number;
}

export interface StoreLost {
  readonly node: NodeName;
  readonly cause: string;
  /** The partitions that had acknowledged writes in this store alone. Empty when replicas can rebuild it all. */
  readonly partitionsLost: readonly number[];
}

export interface MetadataRecovered {
  /** What was wrong with the control file, which has since been written anew. */
  readonly controlFile: 'missing' | 'damaged' | 'outdated';
}

/** Counted in copies: an object that was stale on two replicas counts twice. */
export interface RepairResult {
  readonly objectsRepaired: number;
  readonly entriesRepaired: number;
}

export interface ClusterEvents {
  /** After each batch of a handoff, rebuild or catch-up. The last has `done` equal to `total`. */
  transfer: Transfer;
  /** A node's store was found missing or damaged, and is being rebuilt. */
  storeLost: StoreLost;
  /** The cluster was opened from the nodes' copies of its metadata. */
  metadataRecovered: MetadataRecovered;
  /** Anti-entropy has repaired something, in `repair()` or in the background. */
  repair: RepairResult;
}

export type Listener<Name extends keyof ClusterEvents> = (event: ClusterEvents[Name]) => void;

const EVENT_NAMES: readonly (keyof ClusterEvents)[] = ['transfer', 'storeLost', 'metadataRecovered', 'repair'];

/** A cluster's events. Each is also published on the diagnostics channel `ringdex:<name>`. */
export class Events {
  readonly names = EVENT_NAMES;
  readonly #emitter = new EventEmitter().setMaxListeners(0);
  /** Events about losses that were found during opening. They are kept back, as nobody could be listening yet. */
  #early: (() => void)[] | undefined = [];

  /** Emits the events that were kept back. Call it once the opener has had a chance to listen. */
  release(): void {
    const early = this.#early ?? [];
    this.#early = undefined;
    for (const emit of early) emit();
  }

  /** A listener that is added twice is still called once for each event. */
  listen<Name extends keyof ClusterEvents>(how: 'on' | 'once' | 'off', name: Name, listener: Listener<Name>): void {
    if (how === 'off' || !this.#emitter.listeners(name).includes(listener)) this.#emitter[how](name, listener);
  }

  /** Listeners run in later microtasks, so one that throws cannot break the work that it is watching. */
  emit<Name extends keyof ClusterEvents>(name: Name, event: ClusterEvents[Name]): void {
    const isLoss = name === 'storeLost' || name === 'metadataRecovered';
    if (this.#early && isLoss) return void this.#early.push(() => this.emit(name, event));
    channel(`ringdex:${name}`).publish(event);
    for (const listener of this.#emitter.rawListeners(name)) queueTask(() => listener(event));
  }
}
