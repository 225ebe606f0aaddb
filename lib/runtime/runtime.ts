import type { NodeName } from '../ring/ring.js';
import type { Store } from './store.js';

/** All access to time, randomness, messages and disk. Faults wrap it and the simulator replaces it, unnoticed. */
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
  /** For how long the machine has been suspended, from some origin, if `elapsed` leaves that time out. */
  suspended?(): number;
  /** Only a timer with `keepAlive` keeps the process running. */
  after(ms: number, callback: () => void, keepAlive: boolean): Timer;
  /** Lets waiting I/O and timers run. */
  yield(): Promise<void>;
  /** Whether I/O and timers have been kept waiting for long, so that the caller should yield. */
  isStarved(): boolean;
  /** Blocks the whole process, so that no timer fires and no I/O completes meanwhile. Only a fault does this. */
  block?(ms: number): void;
}

export interface Random {
  /** Uniform over 0 to `count` - 1. */
  below(count: number): number;
}

/** The encoded metadata, as one place holds it. */
export interface MetadataCopy {
  /** The node whose directory holds it. Undefined for the control file. */
  readonly node: NodeName | undefined;
  readonly bytes: Uint8Array;
}

/** Where a cluster lives, held by one opener at a time. */
export interface Disk {
  /** Every copy that can be read, intact or not. There are none if no cluster was ever created here. */
  readMetadata(): Promise<MetadataCopy[]>;
  /**
   * Replaces the control file and then these nodes' copies, each atomically and durably. It throws only if the control
   * file fails, and otherwise returns the nodes that failed, each with the cause. Calls must not overlap.
   */
  writeMetadata(bytes: Uint8Array, nodes: readonly NodeName[]): Promise<Map<NodeName, string>>;
  /** Whether the control file has vanished while the cluster is open, as it does when its disk is unmounted. */
  isControlMissing?(): Promise<boolean>;
  /** Throws a `StoreError`. Without `create`, the store must be there. */
  openStore(node: NodeName, create: boolean): Promise<Store>;
  /** Removes a closed store, if there is one. With `keepAs`, the store is renamed with that label instead. */
  discardStore(node: NodeName, keepAs?: string): Promise<void>;
  /** The nodes that have been given a directory of their own, which may be on another disk. */
  readonly nodeDirs?: ReadonlyMap<NodeName, string> | undefined;
  /** Throws if the place for a node's new store holds something that is not this cluster's. */
  checkVacant?(node: NodeName): Promise<void>;
  /** Allows a new store to be created in a node's own directory, which otherwise counts as a missing mount. */
  markDirectory?(node: NodeName): Promise<void>;
  /** For how long the oldest operation that is still expected to end has been under way. */
  longestWaitMs?(): number;
  /** Begins a backup to a directory. A simulated disk lacks this method. */
  beginBackup?: ((dir: string) => Promise<BackupTarget>) | undefined;
  /** Rolls a closed store back to its last synced write. Only a simulated disk can. */
  forgetUnsynced?(node: NodeName): void;
  close(): Promise<void>;
}

/** A backup that is being written, and that appears only when it is committed. */
export interface BackupTarget {
  copierOf(node: NodeName, progress: CopyProgress): Promise<StoreCopier>;
  /** Keeps the copies of these nodes' stores, and no others. */
  commit(metadata: Uint8Array, nodes: readonly NodeName[]): Promise<void>;
  /** Removes whatever has not been committed. */
  close(): Promise<void>;
}

/** Copies one store in three steps. A `StoreError` is the store's fault, and any other error is the target's. */
export interface StoreCopier {
  /** Copies what it can while the store is written to. */
  copyAhead(): Promise<void>;
  /** Decides what the copy will hold. It is quick, and nothing may write, open or close the store meanwhile. */
  capture(): Promise<void>;
  /** Copies the rest, durably. */
  finish(): Promise<void>;
  close(): Promise<void>;
}

export interface CopyProgress {
  expect(bytes: number): void;
  /** Throws if the copy is to stop. */
  advance(bytes: number): void;
}

/** What a message is for. Deletes travel as `put`, and catch-up as `handoff`. */
export type MessageKind = 'put' | 'get' | 'scan' | 'handoff' | 'repair' | 'ping';

/** The body is plain data, and nobody changes it once it is sent. */
export interface Message {
  readonly from: NodeName;
  readonly to: NodeName;
  readonly kind: MessageKind;
  readonly vnodes: readonly number[];
  readonly body: unknown;
}

export type Failure =
  /** The sender or the receiver is not running. */
  | { readonly ok: false; readonly reason: 'down'; readonly node: NodeName; readonly detail: string }
  /** No answer in time, a stale fencing token, a store that failed, or data that fails its checksum. */
  | { readonly ok: false; readonly reason: 'silent' | 'stale' | 'failed' | 'damaged'; readonly detail: string };

export type Reply<Body = unknown> = { readonly ok: true; readonly body: Body } | Failure;
/** A node's message handler. It responds exactly once, and never before it has returned. */
export type Handler = (body: unknown, respond: (reply: Reply) => void) => void;

/** Tells a sender whether its message is being worked on, as a live connection would. The transport writes to it. */
export interface DeliveryStatus {
  /** How many deliveries of the message the node has taken and not yet answered. */
  inProgress: number;
}

export interface Transport {
  /** Sets a node's handler. Passing undefined takes the node off the network. */
  listen(node: NodeName, handler: Handler | undefined): void;
  /** `onReply` may be called late, twice or never, but not before `send` returns. */
  send(message: Message, onReply: (reply: Reply) => void, receipt: DeliveryStatus): void;
}

export function down(node: NodeName): Failure {
  return { ok: false, reason: 'down', node, detail: `${node} is not running` };
}

/** Delivers at once, within the process. */
export class LocalTransport implements Transport {
  readonly #handlers = new Map<NodeName, Handler>();

  listen(node: NodeName, handler: Handler | undefined): void {
    if (handler) this.#handlers.set(node, handler);
    else this.#handlers.delete(node);
  }

  send({ from, to, body }: Message, onReply: (reply: Reply) => void, receipt: DeliveryStatus): void {
    const handler = this.#handlers.get(to);
    const respond = (reply: Reply): void => {
      receipt.inProgress -= 1;
      onReply(reply);
    };
    receipt.inProgress += 1;
    if (handler && this.#handlers.has(from)) handler(body, respond);
    else void Promise.resolve(down(handler ? from : to)).then(respond);
  }
}
