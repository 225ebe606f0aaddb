// Copy this file into your project, and put your own code in place of `Tickets`.
import { type Bucket, type Cluster, openCluster } from 'ringdex';
import { afterEach, beforeEach, expect, test } from 'vitest';

interface Ticket {
  readonly state: 'open' | 'closed';
}

/** The code under test. */
class Tickets {
  readonly #bucket: Bucket<Ticket>;

  constructor(cluster: Cluster) {
    this.#bucket = cluster.bucket<Ticket>('tickets', { indexes: ({ state }) => ({ state_bin: state }) });
  }

  async open(id: string): Promise<void> {
    await this.#bucket.put(id, { state: 'open' }, { ifAbsent: true });
  }

  async close(id: string): Promise<void> {
    await this.#bucket.put(id, { state: 'closed' });
  }

  async listOpen(): Promise<string[]> {
    return (await this.#bucket.query({ index: 'state_bin', eq: 'open' })).keys;
  }
}

const ids = Array.from({ length: 200 }, (_, number) => `ticket-${String(number).padStart(3, '0')}`);
let cluster: Cluster;
let tickets: Tickets;

// A cluster in memory is cheap enough for each test to have its own. Small batches make transfers take many steps.
beforeEach(async () => {
  cluster = await openCluster({ memory: true, seed: 1, transferBatch: 2 });
  tickets = new Tickets(cluster);
  await Promise.all(ids.map((id) => tickets.open(id)));
});

afterEach(() => cluster.close());

/** A failure shows the status as tables, as it was when the query began. */
async function expectOpen(expected: readonly string[]): Promise<void> {
  const status = String(cluster.status());
  expect(await tickets.listOpen(), status).toEqual(expected);
}

const changes: Record<string, () => Promise<unknown>> = {
  'a node joins': () => cluster.join('n6'),
  'a node leaves': () => cluster.leave('n2'),
  'a node is replaced': () => cluster.replace('n2', 'n6'),
  'a dead node is removed': () => cluster.stop('n2').then(() => cluster.remove('n2')),
};

test.each(Object.entries(changes))('closed tickets leave the list while %s', async (_, change) => {
  await change();
  expect(cluster.status().transfers).not.toEqual([]);

  for (const [at, id] of ids.slice(0, 20).entries()) {
    await tickets.close(id);
    await expectOpen(ids.slice(at + 1));
  }
  await cluster.settle();
  await expectOpen(ids.slice(20));
});

test('a node that was away does not bring closed tickets back', async () => {
  await cluster.stop('n2');
  await Promise.all(ids.slice(0, 50).map((id) => tickets.close(id)));
  expect(cluster.status().behind).not.toEqual([]);

  await cluster.start('n2');
  await expectOpen(ids.slice(50));
});

test('with too many nodes stopped, the list fails instead of coming back short', async () => {
  for (const node of ['n1', 'n2', 'n3']) await cluster.stop(node);
  await expect(tickets.listOpen()).rejects.toMatchObject({ code: 'COVERAGE_INCOMPLETE' });

  await cluster.start('n2');
  await expectOpen(ids);
});
