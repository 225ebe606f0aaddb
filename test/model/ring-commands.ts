// The steps of a random history that change the ring, or harm it.
import fc from 'fast-check';
import { wipe } from '../support/healing.js';
import { attempt, bucketOf, command, dataCommands, newModel, start, startNode } from './commands.js';

/**
 * A careful history keeps five nodes or more, n_val 3 or more, and at most one node stopped or rebuilding, so that no
 * call may fail. A rough one has no such rules, and a call may be refused while a node is stopped.
 */
export const newRingModel = (isCareful) => ({
  ...newModel(),
  isCareful,
  members: ['n1', 'n2', 'n3', 'n4', 'n5'],
  named: 5,
  mayRefuse: ({ stopped }) => !isCareful && stopped.size > 0,
});

const pick = (model, choice) => model.members[choice % model.members.length];
const canShrink = (model) => model.members.length > (model.isCareful ? 5 : 2);
const drop = (model, node) => model.members.splice(model.members.indexOf(node), 1);

const onNode = (name, run, check?) =>
  fc.nat(6).map((choice) => command(name, choice, (model, real) => run(model, real, pick(model, choice)), check));

async function recover(model, real) {
  for (const node of model.stopped) await startNode(model, real, node);
  await real.cluster.settle();
  model.outages.clear();
}

async function prepareToHarm(model, real, node) {
  if (model.isCareful && [...model.outages].some((other) => other !== node)) await recover(model, real);
  model.outages.add(node);
}

/** Whether the node's store can be spared. In a careful history it always can. */
const ifSpare = (model, removal) =>
  removal.then(
    () => true,
    (error) => {
      if (model.isCareful || error.code !== 'COVERAGE_INCOMPLETE') throw error;
      return false;
    },
  );

const stop = onNode('stop', async (model, real, node) => {
  await prepareToHarm(model, real, node);
  await real.cluster.stop(node);
  model.stopped.add(node);
});

const wipeNode = onNode('wipe', async (model, real, node) => {
  await prepareToHarm(model, real, node);
  // It stops first, so that it cannot become a last copy between the question and the wipe.
  await real.cluster.stop(node);
  if (await ifSpare(model, real.cluster.remove(node, { dryRun: true }))) await wipe(real.cluster, node);
  await startNode(model, real, node);
});

const join = fc.constant(
  command(
    'join',
    undefined,
    async (model, real) => {
      model.members.push(`n${++model.named}`);
      await real.cluster.join(model.members.at(-1));
    },
    (model) => model.members.length < 7,
  ),
);

const leave = onNode(
  'leave',
  async (model, real, node) => {
    await real.cluster.leave(node);
    drop(model, node);
  },
  canShrink,
);

const replace = onNode('replace', async (model, real, node) => {
  drop(model, node);
  model.members.push(`n${++model.named}`);
  await real.cluster.replace(node, model.members.at(-1));
});

const remove = onNode(
  'remove',
  async (model, real, node) => {
    await prepareToHarm(model, real, node);
    if (!(await ifSpare(model, real.cluster.remove(node)))) return;
    drop(model, node);
    model.stopped.delete(node);
  },
  canShrink,
);

const setNVal = fc.record({ nVal: fc.integer({ min: 1, max: 5 }), onType: fc.boolean() }).map(({ nVal, onType }) =>
  command(
    'setNVal',
    { nVal, onType },
    (_model, real) => (onType ? real.cluster.updateBucketType('kind', { nVal }) : bucketOf(real).setProps({ nVal })),
    (model) => !model.isCareful || nVal === 3 || nVal === 4,
  ),
);

/** Unlike a read, it may have to wait for a stopped node in any history. */
const settle = fc.constant(
  command('settle', undefined, async (model, real) => {
    const lenient = { ...model, mayRefuse: () => model.stopped.size > 0 };
    const uncounted = { counts: { ...real.counts } };
    await attempt(lenient, uncounted, () => real.cluster.settle());
    if (model.stopped.size === 0) model.outages.clear();
  }),
);

export const ringCommands = [...dataCommands, stop, start, wipeNode, join, leave, replace, remove, setNVal, settle];
