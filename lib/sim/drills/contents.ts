import { isDeepStrictEqual } from 'node:util';
import { ClusterHandle } from '../../api/cluster.js';
import type { RawBucket, RawSibling } from '../../api/raw.js';
import { limits } from '../../util/limits.js';
import type { Harness } from '../harness.js';
import type { Rng } from '../rng.js';
import { failureOf } from './tools.js';

/** The history leaves out what an object has besides its value and entries. All of that must outlive the process too. */
export async function drillContents(harness: Harness, rng: Rng): Promise<void> {
  const open = (): RawBucket =>
    new ClusterHandle(harness.modules).rawBucket(Buffer.from('drill'), { encoding: 'buffer' });
  const text = '\ufeff'.padEnd(rng.pick([1, 100]), 'é');
  const pairs = Array.from({ length: rng.pick([1, 20, 20, 2 ** 16]) }, (_, at) => [`m${at}`, at > 0 ? '' : text]);
  const given = { contentType: `text/${text}`, meta: Object.fromEntries(pairs) as Record<string, string> };
  const attributes = [['charset', 'utf-8']] as const;

  await open().put('k', Uint8Array.of(1), given, { attributes });

  const carts = new ClusterHandle(harness.modules).bucket('drill', { type: 'siblings' });
  for (let count = 0; count < limits.siblingsMax; count++) await carts.put('k', count);
  harness.expect((await failureOf(carts.put('k', -1))) === 'LIMIT_EXCEEDED', 'a put went past the limit on siblings');

  await harness.restart(rng.pick(['close', 'kill']));
  const [found] = (await open().get('k'))?.siblings ?? [];
  const shown = found && [found.contentType, found.meta, (found as unknown as RawSibling).raw.attributes];
  harness.expect(
    isDeepStrictEqual(shown, [given.contentType, given.meta, attributes]),
    'an object did not keep its metadata',
  );
}
