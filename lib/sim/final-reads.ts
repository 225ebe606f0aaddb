import type { Bucket } from '../api/bucket-types.js';
import { canonicalContent, canonicalFields } from './canonical.js';
import type { RecordedInspection, RecordedKey } from './history.js';
import type { Harness } from './harness.js';

interface Used {
  readonly keys: Map<string, RecordedKey>;
  readonly indexes: Set<string>;
}

/**
 * Reads every key that was written, in all buckets or in one, and records what each copy holds. Then it queries every index
 * that was used. By then no write is in doubt, so the checker can judge those answers exactly.
 */
export async function readEverything(harness: Harness, only?: string): Promise<void> {
  for (const [name, { keys, indexes }] of usedIn(harness)) {
    if (only !== undefined && name !== only) continue;
    const bucket = harness.bucket(name, { binary: true, encoding: 'buffer' });
    await bucket.getMany(keys.values());
    for (const key of keys.values()) await inspect(harness, bucket, name, key);
    for (const { name: index, state } of await bucket.listIndexes()) {
      if (state === 'ready') indexes.add(index);
      else indexes.delete(index);
    }
    for (const index of indexes) await bucket.query({ index });
  }
}

function usedIn({ chronicle }: Harness): Map<string, Used> {
  const buckets = new Map<string, Used>();
  for (const entry of chronicle.entries) {
    if ((entry.kind !== 'put' && entry.kind !== 'delete') || entry.outcome === 'not-applied') continue;
    if (!buckets.has(entry.bucket)) buckets.set(entry.bucket, { keys: new Map(), indexes: new Set(['$key']) });
    const { keys, indexes } = buckets.get(entry.bucket)!;
    keys.set(Buffer.from(entry.key).toString('latin1'), entry.key);
    if (entry.kind === 'put') for (const index of Object.keys(entry.indexes)) indexes.add(index);
  }
  return buckets;
}

async function inspect({ chronicle, world }: Harness, bucket: Bucket, name: string, key: RecordedKey): Promise<void> {
  const inspected = await bucket.inspect(key);
  // Replicas reap what has expired each in its own time.
  const hasExpired = ({ expiresAt = Infinity }): boolean => expiresAt <= world.clock.now();
  if (inspected.some(({ siblings }) => siblings.some(hasExpired))) return;
  const copies = inspected.map((copy) => ({
    ...copy,
    siblings: copy.siblings.map((sibling) => canonicalContent(sibling, 'buffer')),
    entries: copy.entries
      .filter(({ index }) => !index.endsWith('_geo'))
      .map(canonicalFields) as RecordedInspection['copies'][number]['entries'],
  }));
  chronicle.end(chronicle.begin<RecordedInspection>({ kind: 'inspect', bucket: name, key, copies }), {});
}
