import type { NodeReply, NodeRequest, Op } from '../protocol/messages.js';
import type { NodeName } from '../ring/ring.js';
import type { MessageKind, Reply } from '../runtime/transport.js';
import type { Signal } from '../util/signal.js';
import type { FailureDetector } from './failure-detector.js';
import type { Network } from './network.js';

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
