// Changes posts under two of the example's followers until it is killed, printing a line after each of their transactions.
import { randomInt } from 'node:crypto';
import { writeSync } from 'node:fs';
import { openCluster } from 'ringdex';
import { countPosts } from '../../examples/post-counts.js';

const { dir } = JSON.parse(process.argv[2]);
const cluster = await openCluster({ dir });
const posts = cluster.bucket('posts');

const watched = {
  bucket: (name) => cluster.bucket(name),
  async transaction(work) {
    const result = await cluster.transaction(work);
    writeSync(1, `${result}\n`);
    return result;
  },
};

async function writeForEver() {
  for (;;) {
    const key = `p${randomInt(40)}`;
    const post = { user: `u${randomInt(5)}`, active: randomInt(4) > 0 };
    if (randomInt(5) === 0) await posts.delete(key);
    else await posts.put(key, post, { ttlMs: randomInt(5) === 0 ? 100 : null });
  }
}

await Promise.all([writeForEver(), countPosts(watched, { live: true }), countPosts(watched, { live: true })]);
