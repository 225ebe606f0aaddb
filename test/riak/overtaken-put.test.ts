import { serve } from 'ringdex/server';
import { expect, onTestFinished, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { connected } from './client-scene.js';

test("a put's context does not cover a write that came before its reply", async () => {
  const cluster = await openInMemory({ nodes: 3, ringSize: 8 });
  await cluster.createBucketType('plain', { allowMult: true });
  const rival = cluster.bucket('b', { type: 'plain' });
  let isFirst = true;
  const overtaking = {
    bucketTypeProps: (type) => cluster.bucketTypeProps(type),
    rawBucket(...given) {
      const bucket = cluster.rawBucket(...given);
      const put = bucket.put.bind(bucket);
      bucket.put = async (...call) => {
        const written = await put(...call);
        if (isFirst) await rival.put('k', 'rival', { context: (await rival.get('k')).context });
        isFirst = false;
        return written;
      };
      return bucket;
    },
  };
  const server = await serve(overtaking, { httpPort: 0, pbPort: 0 });
  onTestFinished(() => server.close());
  const remote = (await connected(`riak://127.0.0.1:${server.pbPort}`)).bucket('b', { type: 'plain' });

  const { context } = await remote.put('k', 'first');
  await remote.put('k', 'second', { context });

  expect((await rival.get('k')).siblings.map(({ value }) => value)).toEqual(['rival', 'second']);
});
