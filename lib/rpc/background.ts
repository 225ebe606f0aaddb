import type { Control } from '../metadata/store.js';
import type { NodeReply, Op, NodeRequest } from '../protocol/messages.js';
import type { NodeName } from '../ring/ring.js';
import type { MessageKind, Reply } from '../runtime/transport.js';

/** Healing met a fault, or was overtaken by a change. It is tried again. */
export class RetryableError extends Error {}

const ATTEMPTS = 10;

/** Sends a message for background work, which can afford to be patient. */
export async function ask<Name extends Op>(
  control: Control,
  from: NodeName,
  to: { readonly node: NodeName; readonly vnode?: number },
  kind: MessageKind,
  body: NodeRequest<Name> & { op: Name },
): Promise<NodeReply<Name>> {
  const { network, detector } = control;
  const { attemptMs } = network;
  const message = { from, to: to.node, kind, vnodes: to.vnode === undefined ? [] : [to.vnode], body };
  const reply = await new Promise<Reply>((resolve) => {
    const watch = (): void => {
      if (detector.reaches(from, to.node)) unsubscribe = control.changes.once(watch);
      else exchange.cancel();
    };
    let unsubscribe = control.changes.once(watch);
    const retry = { attemptMs, totalMs: attemptMs * ATTEMPTS, workingMsMax: Infinity, background: true };
    const exchange = network.send(message, retry, (answer) => {
      unsubscribe();
      resolve(answer);
    });
  });
  if (!reply.ok) throw new RetryableError(reply.detail);
  return reply.body as NodeReply<Name>;
}
