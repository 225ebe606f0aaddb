import type { Control } from '../control/control.js';
import type { Answer, Op, Request } from '../node/messages.js';
import type { NodeName } from '../ring/ring.js';
import type { MessageKind, Reply } from '../runtime/transport.js';

/** Healing met a fault, or was overtaken by a change. It is tried again. */
export class Setback extends Error {}

const ATTEMPTS = 10;

/** Sends a message for background work, which can afford to be patient. */
export async function ask<Name extends Op>(
  control: Control,
  from: NodeName,
  to: { readonly node: NodeName; readonly vnode?: number },
  kind: MessageKind,
  body: Request<Name> & { op: Name },
): Promise<Answer<Name>> {
  const { network, health } = control;
  const { attemptMs } = network;
  const message = { from, to: to.node, kind, vnodes: to.vnode === undefined ? [] : [to.vnode], body };
  const reply = await new Promise<Reply>((resolve) => {
    const watch = (): void => {
      if (health.reaches(from, to.node)) unsubscribe = control.changes.once(watch);
      else exchange.cancel();
    };
    let unsubscribe = control.changes.once(watch);
    const patience = { attemptMs, totalMs: attemptMs * ATTEMPTS, workingMsMax: Infinity, background: true };
    const exchange = network.send(message, patience, (answer) => {
      unsubscribe();
      resolve(answer);
    });
  });
  if (!reply.ok) throw new Setback(reply.detail);
  return reply.body as Answer<Name>;
}
