import { invalidArgument, show } from '../util/errors.js';
import type { NodeName } from './ring.js';

const NODE_NAME = /^[a-z0-9]([a-z0-9_@.-]{0,62}[a-z0-9_])?$/i;
/** Names that Windows keeps for devices, and the cluster for its own files. */
const RESERVED = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|^ringdex\./i;

/** A node's name is also its directory's, so it must be safe, and distinct, on any file system. */
export function checkNodeName(name: unknown, others: Iterable<NodeName>): asserts name is NodeName {
  if (typeof name !== 'string' || !NODE_NAME.test(name) || RESERVED.test(name)) {
    const rule = 'up to 64 letters, digits and inner _ @ . - that are safe as a directory name';
    throw invalidArgument(`a node name must be ${rule}, not ${show(name)}`);
  }
  for (const other of others) {
    if (other.toLowerCase() === name.toLowerCase())
      throw invalidArgument(`duplicate node name ${name}: the nodes already include ${other}`);
  }
}

export function checkMember(members: ReadonlyMap<NodeName, unknown>, node: unknown, subject: string): void {
  if (members.has(node as string)) return;
  throw invalidArgument(
    `${subject} names an unknown node, ${show(node)}; the nodes are ${[...members.keys()].join(', ')}`,
  );
}
