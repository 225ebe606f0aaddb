import type { NodeName } from '../ring/ring.js';
import type { Store } from './store.js';
import type { Transport } from './transport.js';

/** The one seam to the world. Faults wrap it and the simulator replaces it; the code above cannot tell. */
export interface Runtime {
  readonly clock: Clock;
  readonly random: Random;
  readonly transport: Transport;
  readonly disk: Disk;
}

export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Epoch milliseconds, by a node's clock or else the control plane's. It may jump. */
  now(node?: NodeName): number;
  /** Milliseconds from some origin. It never goes back. */
  elapsed(): number;
  /** Only a timer with `keepAlive` keeps the process running. */
  after(ms: number, callback: () => void, keepAlive: boolean): Timer;
  /** Lets waiting I/O and timers run. */
  breathe(): Promise<void>;
  /** Whether they have been kept waiting for long. */
  isStarved(): boolean;
}

export interface Random {
  /** Uniform over 0 to `count` - 1. */
  below(count: number): number;
}

/** Where a cluster lives, held by one opener at a time. */
export interface Disk {
  /** Undefined if no cluster was ever created here. */
  readControl(): Promise<Uint8Array | undefined>;
  /** Replaces the control file atomically and durably. Calls must not overlap. */
  writeControl(bytes: Uint8Array): Promise<void>;
  /** Throws a `StoreError`. Without `create`, a store that is not there counts as damaged. */
  openStore(node: NodeName, create: boolean): Promise<Store>;
  /** Removes a closed store, if there is one. With `keepAs` it is set aside under that label instead. */
  discardStore(node: NodeName, keepAs?: string): Promise<void>;
  /** Throws if something that is not a store stands where a new node's would go. */
  checkVacant?(node: NodeName): Promise<void>;
  /** Rolls a closed store back to its last synced write. Only a simulated disk can. */
  forgetUnsynced?(node: NodeName): void;
  close(): Promise<void>;
}
