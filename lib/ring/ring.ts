import type { ByteString } from '../util/bytes.js';

export type NodeName = string;

/** One copy of a partition. */
export interface Replica {
  readonly vnode: number;
  readonly node: NodeName;
}

export interface Preference extends Replica {
  /** False for a fallback, which stands in for the vnode's owner while that is down. */
  readonly primary: boolean;
}

/** The `nVal` vnodes from `partition` on, round the ring. `owners[v]` owns vnode v. `nVal` is at most the ring size. */
export function primariesOf(owners: readonly NodeName[], partition: number, nVal: number): Replica[] {
  const replicas: Replica[] = [];
  for (let step = 0; step < nVal; step++) {
    const vnode = (partition + step) % owners.length;
    replicas.push({ vnode, node: owners[vnode]! });
  }
  return replicas;
}

/**
 * Where a write goes, in the order of the primaries. A primary that is down gets a fallback with the same vnode number,
 * on the next node after the primaries that is up and not yet listed. Without such a node it is left out.
 */
export function preferenceList(
  owners: readonly NodeName[],
  partition: number,
  nVal: number,
  isUp: (node: NodeName) => boolean,
): Preference[] {
  const primaries = primariesOf(owners, partition, nVal);
  const list: Preference[] = [];
  let passed: Set<NodeName> | undefined;
  let step = nVal;
  for (const { vnode, node } of primaries) {
    if (isUp(node)) {
      list.push({ vnode, node, primary: true });
      continue;
    }
    passed ??= new Set(primaries.map((primary) => primary.node));
    while (step < owners.length) {
      const candidate = owners[(partition + step++) % owners.length]!;
      if (passed.has(candidate)) continue;
      passed.add(candidate);
      if (!isUp(candidate)) continue;
      list.push({ vnode, node: candidate, primary: false });
      break;
    }
  }
  return list;
}

/** The partitions that have two primaries on one node, ascending. */
export function crowdedPartitions(owners: readonly NodeName[], nVal: number): number[] {
  return [...owners.keys()].filter(
    (partition) => new Set(primariesOf(owners, partition, nVal).map(({ node }) => node)).size < nVal,
  );
}

import murmurhash from 'murmurhash';

const SCRATCH_BYTES = 512;
const scratch = new Uint8Array(SCRATCH_BYTES);
/** The hash takes a whole array, so one view of the scratch space is kept for each length. */
const scratchViews = Array.from<Uint8Array | undefined>({ length: SCRATCH_BYTES + 1 });

/**
 * The top bits of MurmurHash3 x86_32 (seed 0) over type, bucket and key, each after its length as a big-endian u32.
 * This is part of the disk format. `ringSize` is a power of two.
 */
export function partitionOf(type: ByteString, bucket: ByteString, key: ByteString, ringSize: number): number {
  const length = 12 + type.length + bucket.length + key.length;
  const bytes =
    length <= SCRATCH_BYTES ? (scratchViews[length] ??= scratch.subarray(0, length)) : new Uint8Array(length);
  writePart(bytes, writePart(bytes, writePart(bytes, 0, type), bucket), key);
  return Math.floor((murmurhash.v3(bytes, 0) * ringSize) / 2 ** 32);
}

/** Returns the offset after the part. */
function writePart(bytes: Uint8Array, at: number, part: ByteString): number {
  const { length } = part;
  bytes[at] = length >>> 24;
  bytes[at + 1] = length >>> 16;
  bytes[at + 2] = length >>> 8;
  bytes[at + 3] = length;
  for (let index = 0; index < length; index++) bytes[at + 4 + index] = part.charCodeAt(index);
  return at + 4 + length;
}
