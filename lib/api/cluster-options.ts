import type { AssemblyOptions } from '../cluster/assemble.js';
import type { ClusterSettings, ClusterShape } from '../cluster/types.js';
import { checkProps, DEFAULT_PROPS } from '../metadata/props.js';
import { initialOwners } from '../ring/claim.js';
import { checkNodeName } from '../ring/node-name.js';
import type { NodeName } from '../ring/ring.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { type Checks, checksLater } from './check.js';
import type { OnDisk } from './cluster-types.js';
import * as is from './is.js';

const checkRingSize = is.suchThat('a power of two from 8 to 1024', (size) =>
  [8, 16, 32, 64, 128, 256, 512, 1024].includes(size as number),
);

const MiB = 1024 * 1024;

export const CLUSTER_CHECKS: Checks = {
  ...checksLater(['nodes', 'ringSize', 'owners', 'nVal']),
  sync: is.boolean,
  memoryBytes: is.integer(MiB, 64 * 1024 * MiB),
  timeoutMs: is.duration,
  consistency: is.consistency,
  transferBatch: is.integer(1, 65_536),
  antiEntropy: is.boolean,
  seed: is.integer(0, 2 ** 32 - 1),
};

export function withDefaults(
  options: ClusterShape & ClusterSettings & Pick<OnDisk, 'acceptClock' | 'acceptLoss'>,
): AssemblyOptions {
  const { sync = true, memoryBytes = 192 * MiB, timeoutMs = 5000, transferBatch = 256, antiEntropy = true } = options;
  const { consistency = 'current', acceptClock, acceptLoss } = options;
  const settings = { sync, memoryBytes, timeoutMs, transferBatch, antiEntropy, consistency };
  return { ...settings, shape: parseShape(options), acceptClock, acceptLoss };
}

/** The nodes, owners and number of replicas of a new cluster. */
export function parseShape(shape: ClusterShape): { nodes: NodeName[]; owners: NodeName[]; nVal: number } {
  const ring = parseRing(shape);
  const { nVal = DEFAULT_PROPS.nVal } = shape;
  checkProps({ ...DEFAULT_PROPS, nVal }, ring.owners.length);
  return { ...ring, nVal };
}

function parseRing(shape: ClusterShape): { nodes: NodeName[]; owners: NodeName[] } {
  const { owners, ringSize } = shape;
  if (ringSize !== undefined) checkRingSize(ringSize, 'ringSize');
  if (owners === undefined) {
    const nodes = parseNodes(shape.nodes ?? 5);
    return { nodes, owners: initialOwners(ringSize ?? 64, nodes) };
  }
  if (!Array.isArray(owners)) throw invalidArgument(`owners must be an array of node names, not ${show(owners)}`);
  checkRingSize(owners.length, 'the length of owners');
  if (ringSize !== undefined && ringSize !== owners.length) {
    throw invalidArgument(`ringSize is ${ringSize}, but owners names ${owners.length} vnodes`);
  }
  const named = parseNodes([...new Set<NodeName>(owners)]);
  const nodes = shape.nodes === undefined ? named : parseNodes(shape.nodes);
  const stranger = named.find((name) => !nodes.includes(name));
  if (stranger) throw invalidArgument(`owners names ${stranger}, which is not among nodes`);
  return { nodes, owners: [...(owners as NodeName[])] };
}

function parseNodes(nodes: number | readonly string[]): NodeName[] {
  const count: unknown = Array.isArray(nodes) ? nodes.length : nodes;
  is.integer(1)(count, 'the number of nodes');
  checkLimit('nodesMax', count as number, 'the number of nodes');
  if (typeof nodes === 'number') return Array.from({ length: nodes }, (_, at) => `n${at + 1}`);
  for (const [at, name] of nodes.entries()) checkNodeName(name, nodes.slice(0, at));
  return [...nodes];
}
