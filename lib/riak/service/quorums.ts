import type { BucketProps, PreflistItem, Quorum } from '../../ringdex.js';
import { noteIn } from './props.js';
import { Refusal } from './refusal.js';
import type { QuorumName, Quorums, RiakQuorum } from './types.js';

type Counts<Name extends QuorumName> = { readonly [Key in Name]?: number | undefined };
type ReadQuorums = Counts<'r' | 'pr'>;
type WriteQuorums = Counts<'w' | 'dw' | 'pw'>;

const NAMES: readonly QuorumName[] = ['r', 'pr', 'w', 'dw', 'pw', 'rw', 'nodeConfirms'];

export function namesQuorums(given: Quorums): boolean {
  return NAMES.some((name) => given[name] !== undefined);
}

/** Fills in the two quorums whose defaults are props that the library does not act on. Only a delete has `rw`. */
export function withDefaults(given: Quorums, props: BucketProps, operation: 'put' | 'delete'): Quorums {
  const orProp = (quorum: RiakQuorum | undefined, name: string): RiakQuorum | undefined =>
    quorum === undefined || quorum === 'default' ? (noteIn(props, name) as RiakQuorum | undefined) : quorum;
  const rw = operation === 'delete' ? orProp(given.rw, 'rw') : given.rw;
  return { ...given, rw, nodeConfirms: orProp(given.nodeConfirms, 'node_confirms') };
}

/** The request's quorums as counts. What is undefined is left to the bucket's props. */
export function resolveQuorums(
  given: Quorums,
  props: Pick<BucketProps, 'nVal' | 'w'>,
): { read: ReadQuorums; write: WriteQuorums } {
  const { nVal } = props;
  const [r, pr, w, dw, pw, rw, nodeConfirms] = NAMES.map((name) => countOrDefault(given[name], nVal));
  const atLeastOne = (count: number | undefined): number | undefined => (count === 0 ? 1 : count);
  // `w` already counts distinct nodes, which is what `node_confirms` asks for.
  const nodes = nodeConfirms ? Math.max(nodeConfirms, w ?? rw ?? countOf(props.w, nVal)) : (w ?? rw);
  return { read: { r: atLeastOne(r ?? rw), pr }, write: { w: atLeastOne(nodes), dw, pw } };
}

function countOrDefault(quorum: RiakQuorum | undefined, nVal: number): number | undefined {
  if (quorum === undefined || quorum === 'default') return undefined;
  const count = countOf(quorum, nVal);
  if (count <= nVal) return count;
  throw new Refusal({ kind: 'n_val_violation', nVal }, `a quorum of ${count} is above the bucket's n_val of ${nVal}`);
}

function countOf(quorum: Quorum, nVal: number): number {
  return typeof quorum === 'number' ? quorum : { one: 1, quorum: Math.floor(nVal / 2) + 1, all: nVal }[quorum];
}

/** Names the quorum that failed. The count reached is judged from the replicas that are up, and is an upper bound. */
export function unsatisfied(
  side: 'read' | 'write',
  asked: ReadQuorums & WriteQuorums,
  props: BucketProps,
  preflist: readonly PreflistItem[],
  message: string,
): Refusal {
  const wantedOf = (name: keyof typeof asked): number => asked[name] ?? countOf(props[name], props.nVal);
  const primaries = preflist.filter(({ primary }) => primary).length;
  const strict = side === 'read' ? 'pr' : 'pw';
  if (primaries < wantedOf(strict)) {
    return new Refusal({ kind: 'unsatisfied', quorum: strict, wanted: wantedOf(strict), got: primaries }, message);
  }
  const quorum = side === 'read' ? 'r' : wantedOf('dw') > wantedOf('w') ? 'dw' : 'w';
  const wanted = wantedOf(quorum);
  const got = Math.min(wanted - 1, new Set(preflist.map(({ node }) => node)).size);
  return new Refusal({ kind: 'unsatisfied', quorum, wanted, got }, message);
}
