import type { NodeName } from '../ring/ring.js';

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
