// Each test tells one story, and its file in transcripts/ shows the messages that the story takes.
// After a change of the protocol, `npx vitest run test/protocol --update` rewrites them. Read the diff.
import { expect, test } from 'vitest';
import { bucketOf } from '../../lib/object/address.js';
import { openWired } from '../support/wired.js';

const OWNERS = ['n1', 'n2', 'n3', 'n4', 'n1', 'n2', 'n3', 'n4'];

const keyOf = (id) => id.slice(bucketOf(id).length);
const list = (items) => `[${items.join(' ')}]`;

/** For each kind of request: the partitions that it is about, what it asks, and what its reply says. */
const READERS = {
  get: ({ slot, ids }, reply) => [[slot.partition], list(ids.map(keyOf)), reply?.[0] ? 'found' : 'missing'],
  put: ({ versions }, kept) => [[versions[0].partition], list(versions.map(({ id }) => keyOf(id))), `kept ${kept}`],
  count: ({ step }, reply) => [[step.slot.partition], extentOf(step), reply?.count],
  fold: ({ step }, reply) => [[step.slot.partition], extentOf(step), list(reply?.found.map(([id]) => keyOf(id)) ?? [])],
  clear: ({ step }) => [[step.slot.partition], 'all', 'done'],
  scan: ({ parts }, chunks) => [
    parts.flatMap(({ partitions }) => partitions),
    `partitions ${parts.map(({ partitions }) => list(partitions)).join(' ')}`,
    chunks?.map(({ rows }) => list(rows.map((row) => row.split('\0')[1]))).join(' '),
  ],
};

const extentOf = ({ since }) => (since === undefined ? 'all' : 'change log');

/** Runs the steps, and lists the messages of each that concern the partition, or without one all of them. */
async function transcribe(wire, steps, partition?) {
  const lines = [];
  for (const [title, step] of Object.entries(steps)) {
    wire.exchanges.length = 0;
    await step();
    lines.push(`# ${title}`);
    for (const { from, to, vnodes, body, reply } of wire.exchanges) {
      const [partitions = [], asked, answer] = READERS[body.op]?.(body, reply) ?? [];
      const isShown = partition === undefined ? partitions.length > 0 : partitions.includes(partition);
      const outcome = reply === undefined && body.op !== 'clear' ? 'no answer' : answer;
      if (isShown) lines.push(`${from} -> ${to} vnode ${vnodes.join(',')}: ${body.op} ${asked} => ${outcome}`);
    }
    lines.push('');
  }
  return lines.join('\n');
}

async function scene() {
  const { cluster, bucket, wire } = await openWired({ owners: OWNERS, ringSize: 8 });
  const settled = (change) => () => change().then(() => cluster.settle());
  return { cluster, bucket, wire, settled, partition: bucket.partitionOf('apple') };
}

test('a write in an outage goes to a fallback, and the primary catches up from the change log', async () => {
  const { cluster, bucket, wire, settled, partition } = await scene();
  const { node } = bucket.preflist('apple')[2];
  const steps = {
    'a put on a healthy ring': settled(() => bucket.put('apple', 1)),
    [`${node} stops, and another put`]: settled(() => cluster.stop(node).then(() => bucket.put('apple', 2))),
    [`${node} starts`]: settled(() => cluster.start(node)),
    'a get': () => bucket.get('apple'),
  };
  await expect(await transcribe(wire, steps, partition)).toMatchFileSnapshot('transcripts/outage.txt');
});

test('a handoff copies every object, then what has changed meanwhile, and then clears the old owner', async () => {
  const { cluster, bucket, wire, settled } = await scene();
  const [{ vnode }] = (await cluster.join('n5', { dryRun: true })).moves;
  const key = ['apple', 'cherry', 'fig', 'lime', 'plum'].find((one) =>
    bucket.preflist(one).some((to) => to.vnode === vnode),
  );
  await settled(() => bucket.put(key, 1))();
  const steps = { 'n5 joins': settled(() => cluster.join('n5')) };
  await expect(await transcribe(wire, steps, bucket.partitionOf(key))).toMatchFileSnapshot('transcripts/handoff.txt');
});

test('a query plans again around a node that has crashed unnoticed', async () => {
  const { cluster, bucket, wire } = await scene();
  for (const key of ['apple', 'cherry', 'fig', 'lime', 'plum'])
    await bucket.put(key, 1, { indexes: { kind_bin: 'fruit' } });
  const query = () => bucket.query({ index: 'kind_bin', eq: 'fruit', planOffset: 0, via: 'n1' });
  const steps = {
    'a query on a healthy ring': query,
    'n3 crashes, and the same query': () => cluster.faults.crash('n3').then(query),
  };
  await expect(await transcribe(wire, steps)).toMatchFileSnapshot('transcripts/replan.txt');
});
