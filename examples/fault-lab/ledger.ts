// A ledger that retries a deposit. A write that ends 'unknown' may have been applied, so a blind retry can pay twice.
import assert from 'node:assert/strict';
import type { Bucket } from 'ringdex';
import type { Scenario } from 'ringdex/sim';
import { retry } from './retry.js';

interface Account {
  readonly cents: number;
  readonly deposits: readonly string[];
}

type Deposit = (accounts: Bucket<Account>, id: string, cents: number) => Promise<unknown>;

function scenarioOf(deposit: Deposit): Scenario {
  return async ({ cluster, heal }) => {
    const accounts = cluster.bucket<Account>('accounts');
    await retry(() => accounts.put('ann', { cents: 0, deposits: [] }));
    for (const id of ['a', 'b', 'c', 'd', 'e']) await retry(() => deposit(accounts, id, 100));
    await heal();
    assert.equal((await accounts.get('ann'))?.value.cents, 500);
  };
}

export const faulty: Scenario = scenarioOf((accounts, _id, cents) => accounts.update('ann', { $inc: { cents } }));

/** The account remembers each deposit, in the same write, so a second try changes nothing. */
export const mended: Scenario = scenarioOf((accounts, id, cents) =>
  accounts.update('ann', (account) =>
    account.deposits.includes(id) ? account : { cents: account.cents + cents, deposits: [...account.deposits, id] },
  ),
);
