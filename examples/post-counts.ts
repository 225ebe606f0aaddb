// Keeps each user's count of active posts, exactly once, by following the change feed of the posts.
// Usage: npx tsx examples/post-counts.ts
import { type ChangesOptions, type Cluster, openCluster } from 'ringdex';

export interface Post {
  user: string;
  active: boolean;
}

/**
 * Brings the counts up to date, and with `live` keeps them so. Run it again after any failure or crash, or twice at once.
 *
 * If no follower runs for longer than `keepChangesMs`, this throws `INVALID_CONTINUATION`, since deletes have been
 * forgotten. Then stop every follower, empty `counts` and `counted`, delete the cursor last, and run it again.
 */
export async function countPosts(
  cluster: Cluster,
  options: Pick<ChangesOptions, 'live' | 'signal'> = {},
): Promise<void> {
  const posts = cluster.bucket<Post>('posts');
  const counts = cluster.bucket<number>('counts');
  // A change has only a post's latest state, and a delete has none. So this says whose count each post is in now.
  const counted = cluster.bucket<string>('counted');
  const cursors = cluster.bucket<string>('cursors');

  /** Stores a change and its cursor together. False if another follower has moved the cursor on from `since`. */
  const apply = (post: string, user: string | undefined, since: string | undefined, cursor: string): Promise<boolean> =>
    cluster.transaction(async (tx) => {
      if ((await tx.use(cursors).get('posts'))?.value !== since) return false;
      await tx.use(cursors).put('posts', cursor);

      const before = (await tx.use(counted).get(post))?.value;
      if (before === user) return true;
      if (before !== undefined) await tx.use(counts).update(before, (count) => count - 1);
      if (user !== undefined) await tx.use(counts).update(user, (count) => count + 1, { upsert: 0 });
      await (user === undefined ? tx.use(counted).delete(post) : tx.use(counted).put(post, user));
      return true;
    });

  /** Follows the feed from the stored cursor. False if it was overtaken, and so may hold changes that are stale. */
  async function follow(): Promise<boolean> {
    let since = (await cursors.get('posts'))?.value;
    for await (const { key, value, cursor } of posts.changes({ ...options, since, values: true })) {
      if (!(await apply(key, value?.active ? value.user : undefined, since, cursor))) return false;
      since = cursor;
    }
    return true;
  }

  while (!(await follow()));
}

if (process.argv[1]?.endsWith('post-counts.ts')) {
  await using cluster = await openCluster({ memory: true });
  const posts = cluster.bucket<Post>('posts');
  await posts.setProps({ keepChangesMs: 7 * 864e5 });
  const show = async (): Promise<void> => {
    await Promise.all([countPosts(cluster), countPosts(cluster)]);
    const { rows } = await cluster.bucket<number>('counts').query({ index: '$key', values: true });
    console.log(rows.map(({ key, value }) => `${key}: ${value}`).join(', '));
  };

  for (const key of ['p1', 'p2', 'p3', 'p4']) await posts.put(key, { user: 'ann', active: true });
  await show(); // ann: 4

  await posts.update('p1', { $set: { user: 'bob' } });
  await posts.update('p2', { $set: { active: false } });
  await posts.delete('p3');
  await show(); // ann: 1, bob: 1
}
