import fc from 'fast-check';
import { expect, test } from 'vitest';
import { newCopy, Shard } from '../../lib/metadata/shard.js';

const REPLICAS = [0, 1, 2, 3, 4].map((at) => ({ vnode: at % 3, node: `n${at}` }));
const PRIMARIES = REPLICAS.slice(0, 3);
const replica = fc.constantFrom(...REPLICAS);
const step = fc.oneof(
  { weight: 4, arbitrary: fc.record({ write: fc.subarray(REPLICAS, { minLength: 1 }) }) },
  { weight: 6, arbitrary: fc.record({ from: replica, to: replica }) },
  fc.record({ wipe: replica, forget: fc.boolean() }),
  fc.constant({ fork: true }),
);

/** Plays steps on a shard, and on a model that lists the writes each node really has. */
function play(steps, inspect) {
  const copies = PRIMARIES.map((primary) => newCopy(primary, true, 0));
  let shard = new Shard(1, 0, copies, [[...copies]]);
  const writes = ['first'];
  const held = Object.fromEntries(REPLICAS.map(({ node }, at) => [node, at < 3 ? ['first'] : []]));
  for (const [seqNo, { write, from, to, wipe, forget, fork }] of steps.entries()) {
    if (write) {
      writes.push(seqNo);
      for (const { node } of write) held[node].push(seqNo);
      shard.record(write.map((one) => shard.admit(one, seqNo)));
    } else if (from && shard.find(from)) {
      held[to.node] = [...new Set([...held[to.node], ...held[from.node]])];
      const target = shard.admit(to, seqNo);
      shard.promote(shard.find(from), target);
      target.complete ||= shard.find(from).complete;
    } else if (wipe && shard.find(wipe)) {
      held[wipe.node] = [];
      if (forget) shard.forget(shard.find(wipe));
      else shard.release(shard.find(wipe), seqNo);
    } else if (fork) {
      shard = shard.fork(shard.groupId + 1);
    }
    shard.derive(PRIMARIES, seqNo);
    const holdAll = (some) => writes.every((one) => some.some(({ node }) => held[node].includes(one)));
    inspect({ shard, writes, held, holdAll });
  }
  return shard;
}

const check = (property: fc.IProperty<unknown>) => fc.assert(property, { seed: 1, numRuns: 400 });
const histories = fc.array(step, { maxLength: 25, size: 'max' });

test('the holder sets never promise a write that the copies lack', () => {
  const seen = new Set();
  check(
    fc.property(histories, fc.subarray(REPLICAS), (steps, atHand) => {
      play(steps, ({ shard, writes, held, holdAll }) => {
        const isCovered = (write) => shard.sets.some((set) => set.every(({ node }) => held[node].includes(write)));
        expect(writes.every(isCovered)).toBe(true);
        expect(shard.current.every((copy) => holdAll([copy]))).toBe(true);
        const canRecover = shard.canRecoverFrom((copy) => atHand.some(({ node }) => node === copy.node));
        expect(!canRecover || holdAll(atHand)).toBe(true);
        expect(holdAll(REPLICAS) || shard.isLost).toBe(true);
        seen.add(shard.isLost ? 'lost' : shard.isHealthy ? 'whole' : shard.current.length > 0 ? 'behind' : 'split');
      });
    }),
  );
  expect(seen).toEqual(new Set(['lost', 'whole', 'behind', 'split']));
});

test('syncing every copy into one makes it current, unless writes are lost', () => {
  const gather = REPLICAS.map((from) => ({ from, to: PRIMARIES[0] }));
  check(
    fc.property(histories, (steps) => {
      const shard = play([...steps, ...gather], () => {});
      const canBeCurrent = !shard.isLost && shard.copies.some((copy) => copy.complete);
      expect(shard.current.includes(shard.find(PRIMARIES[0]))).toBe(canBeCurrent);
    }),
  );
});

test('a write that reaches all of a known set changes nothing', () => {
  const shard = play([{ write: REPLICAS.slice(0, 2) }], () => {});
  expect(shard.record([...shard.copies])).toBe(false);
  expect(shard.sets).toEqual([shard.copies.slice(0, 2)]);
});
