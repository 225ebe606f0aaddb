// Objects like the standard workload's, but computed from their rank, so that a million need no model in memory.
import { createHash } from 'node:crypto';
import type { Bucket, Cluster, PutManyItem } from 'ringdex';
import type { Item } from './subject.js';

type Value = Item['value'];

const textLength = 200 - JSON.stringify({ text: '' }).length;

function noise(label: string, length: number): string {
  return createHash('shake128', { outputLength: length }).update(label).digest('base64url').slice(0, length);
}

export function bucketOf(cluster: Cluster): Bucket<Value> {
  return cluster.bucket<Value>('items');
}

export function keyOf(seed: number, rank: number): string {
  return noise(`key ${seed} ${rank}`, 16);
}

export function itemOf(seed: number, rank: number): PutManyItem<Value> {
  const text = noise(`value ${seed} ${rank}`, textLength + 16);
  return {
    key: keyOf(seed, rank),
    value: { text: text.slice(16) },
    indexes: { unique_bin: text.slice(0, 16), group_bin: `group-${Math.floor(rank / 100)}`, rank_int: rank },
  };
}

/** The items with ranks in [from, to). */
export function* itemsOf(seed: number, from: number, to: number): Generator<PutManyItem<Value>, void> {
  for (let rank = from; rank < to; rank++) yield itemOf(seed, rank);
}
