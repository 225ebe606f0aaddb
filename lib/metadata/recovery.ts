// Chooses the metadata that a cluster opens with, from the control file and the nodes' copies.
import { RingdexError } from '../util/errors.js';
import type { NodeName } from '../ring/ring.js';
import type { MetadataCopy } from '../runtime/runtime.js';
import { descendsFrom, latestVersionIn } from './lineage.js';
import { type MetadataState, decodeState, FORMAT_VERSION, formatOf, isMisnumbered } from './format.js';

export interface Recovered {
  readonly state: MetadataState;
  /** Why the control file was not used, if it was not. */
  readonly controlFile: 'missing' | 'damaged' | 'outdated' | undefined;
  /** The members that have a store, and whose copy was not found. */
  readonly unheard: readonly NodeName[];
}

interface Intact {
  readonly node: NodeName | undefined;
  readonly state: MetadataState;
}

/**
 * The newest intact copy wins. Copies from another cluster, or from another copy of this one, have histories of their
 * own: the history that most of the files belong to is taken, and on a tie the control file's.
 */
export function recoverMetadata(copies: readonly MetadataCopy[], nodeDirs?: ReadonlyMap<NodeName, string>): Recovered {
  refuseNewerFormat(copies);
  const intact = copies.flatMap(({ node, bytes }): Intact[] => {
    const state = decodeState(bytes);
    // A directory that is no member's holds something that was put aside.
    return state && (node === undefined || state.members.some(({ name }) => name === node)) ? [{ node, state }] : [];
  });
  // A wrong path in nodeDirs must not make a directory open as another cluster.
  const local = intact.filter(({ node }) => node === undefined || !nodeDirs?.has(node));
  const candidates = intact.filter((copy) => local.length === 0 || local.some((other) => isSameCluster(copy, other)));
  const control = intact.find(({ node }) => node === undefined);
  const rank = (copy: Intact): number =>
    2 * candidates.filter((other) => isHeir(copy, other)).length + Number(Boolean(control && isHeir(copy, control)));
  const [best] = candidates
    .map((copy) => ({ ...copy, rank: rank(copy) }))
    .sort((a, b) => b.rank - a.rank || b.state.version - a.state.version);
  if (!best) {
    const message = 'the control file, ringdex.control, is damaged, and no node has an intact copy';
    throw new RingdexError('CORRUPT', `${message}: restore the cluster from a backup`);
  }
  const { state } = best;
  const unheard = state.members
    .filter(({ name, storeId }) => storeId !== null && !copies.some(({ node }) => node === name))
    .map(({ name }) => name);
  if (control) return { state, unheard, controlFile: isHeir(control, best) ? undefined : 'outdated' };
  return { state, unheard, controlFile: copies.some(({ node }) => node === undefined) ? 'damaged' : 'missing' };
}

/** Without the control file, a majority of the nodes must vouch that the others have not gone on without them. */
export function checkNotOutvoted({ state, controlFile, unheard }: Recovered): void {
  const hasControl = controlFile === undefined || controlFile === 'outdated';
  // One node alone cannot have acknowledged a write under the default quorum.
  if (hasControl || unheard.length < 2 || unheard.length * 2 < state.members.length) return;
  const problem = `the control file is ${controlFile}, and ${unheard.join(', ')} are missing too, and may hold later writes`;
  throw new RingdexError(
    'COVERAGE_INCOMPLETE',
    `${problem}: mount their disks, or if they are lost, pass acceptLoss: true`,
  );
}

function isSameCluster(one: Intact, other: Intact): boolean {
  return one.state.clusterId === other.state.clusterId;
}

function isHeir(one: Intact, other: Intact): boolean {
  return isSameCluster(one, other) && descendsFrom(one.state, latestVersionIn(other.state));
}

/** A newer release writes the control file first. A newer number in one node's copy alone is damage. */
function refuseNewerFormat(copies: readonly MetadataCopy[]): void {
  const newer = copies.filter(({ bytes }) => (formatOf(bytes) ?? 0) > FORMAT_VERSION && !isMisnumbered(bytes));
  if (!newer.some(({ node }) => node === undefined) && newer.length * 2 <= copies.length) return;
  const found = `the cluster has disk format version ${formatOf(newer[0]!.bytes)}`;
  throw new RingdexError('UNSUPPORTED', `${found}, newer than this release's ${FORMAT_VERSION}: upgrade ringdex`);
}
