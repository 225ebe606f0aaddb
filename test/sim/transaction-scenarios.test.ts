import { renderReport, simulate } from 'ringdex/sim';
import { expect, test } from 'vitest';

test.each([1, 2, 3])(
  'transfers and a live follower that is left running give no anomaly under the faults of seed %i',
  async (seed) => {
    const run = await simulate({
      seed,
      faults: 'random',
      cluster: { ringSize: 8, timeoutMs: 200 },
      async scenario({ cluster, heal }) {
        const accounts = cluster.bucket<{ cents: number }>('accounts');
        await accounts.setProps({ keepChangesMs: 86_400_000 });
        const follow = async () => {
          for await (const _ of accounts.changes({ live: true, values: true }));
        };
        void follow().catch(() => {});
        // The balances repeat, so a value does not say which write made it.
        const transfer = (from: string, to: string) =>
          cluster.transaction(async (tx) => {
            const book = tx.use(accounts);
            await book.put(from, { cents: ((await book.get(from))?.value.cents ?? 0) - 1 });
            await book.update(to, { $inc: { cents: 1 } }, { upsert: {} });
          });
        for (let round = 0; round < 8; round++)
          await Promise.allSettled([transfer('a', 'b'), transfer('b', 'c'), transfer('c', 'a')]);
        await heal();
      },
    });
    expect(run.anomalies).toEqual([]);
    const runs = run.history.filter((entry) => entry.kind === 'transaction');
    expect(runs.map(({ outcome }) => outcome)).toEqual(expect.arrayContaining(['acknowledged', 'not-applied']));
    expect(run.history.find((entry) => entry.kind === 'changes')!.changes).not.toEqual([]);
    expect(renderReport(run)).toContain('data-kind="transaction"');
  },
);
