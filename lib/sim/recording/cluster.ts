import type { Bucket, BucketOptions } from '../../api/bucket-types.js';
import type { Cluster, Faults } from '../../api/cluster-types.js';
import type { StartOptions } from '../../cluster/types.js';
import type { BucketRef, Fault } from '../../faults/types.js';
import type { Transfer } from '../../runtime/telemetry.js';
import type { RecordedEvent } from '../history.js';
import { overriding, recordBucket, recordedNameOf } from './bucket.js';
import type { HistoryRecorder, Writable } from './recorder.js';
import { recordTransactions } from './transactions.js';

const FAULTS = [
  'failWrite',
  'drop',
  'delay',
  'duplicate',
  'hold',
  'partition',
  'pause',
  'skew',
  'jumpClock',
  'disk',
  'controlFile',
] as const;
const CHANGES = ['join', 'leave', 'replace', 'remove'] as const;

export interface InjectedFault {
  readonly name: string;
  readonly fault: Fault;
  readonly event: Writable<RecordedEvent>;
}

/** What recording gathers besides the history, over all the processes of a run. */
export interface Inventory {
  readonly faults: InjectedFault[];
  /** The buckets that were opened, by their names in the history. */
  readonly buckets: Map<string, readonly [name: string, type: string]>;
}

export function nodeNames(cluster: Cluster): string[] {
  return cluster.status().nodes.map(({ name }) => name);
}

function nameOf(bucket: BucketRef): string {
  return recordedNameOf(typeof bucket === 'string' ? { name: bucket, type: 'default' } : bucket);
}

/** Shows a rule's bucket by its name, where the rule has a handle. */
function asNamed(field: string, value: unknown): unknown {
  return field === 'bucket' && value ? nameOf(value as BucketRef) : value;
}

function describeCall(name: string, given: readonly unknown[]): string {
  const shown = given
    .filter((one) => one !== undefined)
    .map((one) => (typeof one === 'string' ? one : JSON.stringify(one, asNamed)));
  return [name, ...shown].join(' ');
}

/** The same cluster, with all that is done to it going into the history. */
export function recordCluster(cluster: Cluster, recorder: HistoryRecorder, inventory: Inventory): Cluster {
  const noteRing = (label: string, nodes: string[]): unknown =>
    recorder.event({ topic: 'ring', label, nodes, owners: cluster.ring.owners });
  const noteUp = (node: string): void =>
    recorder.endEvents(({ topic, nodes }) => topic === 'down' && nodes[0] === node);
  noteRing('open', []);
  recordTransfers(cluster, recorder);
  cluster.on('storeLost', ({ node, cause }) =>
    recorder.event({ topic: 'cluster', label: `store lost: ${cause}`, nodes: [node] }),
  );
  const changes = CHANGES.map((name) => [
    name,
    async (...given: unknown[]): Promise<unknown> => {
      const { version } = cluster.ring;
      const change: unknown = await Reflect.apply(Reflect.get(cluster, name), cluster, given);
      const nodes = given.filter((one) => typeof one === 'string');
      if (cluster.ring.version !== version) noteRing(describeCall(name, given), nodes);
      endTransfers(cluster, recorder);
      if (name === 'remove' || name === 'join') noteUp(given[0] as string);
      return change;
    },
  ]);
  return overriding(cluster, {
    ...Object.fromEntries(changes),
    faults: recordFaults(cluster, recorder, inventory.faults),
    transaction: recordTransactions(cluster, recorder),
    bucket(name: string, options: BucketOptions = {}): Bucket {
      const bucket = recordBucket((given) => cluster.bucket(name, given) as Bucket, options, recorder);
      inventory.buckets.set(recordedNameOf(bucket), [name, bucket.type]);
      return bucket;
    },
    async stop(node: string): Promise<void> {
      await cluster.stop(node);
      recorder.event({ topic: 'down', label: 'stop', nodes: [node] }, true);
    },
    start: (node: string, options: StartOptions = {}): Promise<void> =>
      cluster.start(node, options).then(() => noteUp(node)),
  });
}

/** Ends the events of transfers that have stopped. One that a later ring change overtook never reports its own end. */
export function endTransfers(cluster: Cluster, recorder: HistoryRecorder): void {
  const { transfers } = cluster.status();
  const goesOn = ({ label, nodes }: RecordedEvent): boolean =>
    transfers.some(({ vnode, to }) => to === nodes[0] && label.startsWith(`vnode ${vnode} `));
  recorder.endEvents((event) => event.topic === 'transfer' && !goesOn(event));
}

function recordTransfers(cluster: Cluster, recorder: HistoryRecorder): void {
  const events = new Map<string, RecordedEvent>();
  cluster.on('transfer', ({ vnode, from, to, done, total }: Transfer) => {
    const key = `${vnode} ${to}`;
    const event =
      events.get(key) ?? recorder.event({ topic: 'transfer', label: `vnode ${vnode} from ${from}`, nodes: [to] }, true);
    events.set(key, event);
    if (done === total && events.delete(key)) recorder.endEvents((other) => other === event);
  });
}

function recordFaults(cluster: Cluster, recorder: HistoryRecorder, injected: InjectedFault[]): Faults {
  const { faults } = cluster;
  const note = (name: string, given: unknown[], fault: Fault, topic: RecordedEvent['topic'], lasts: boolean): Fault => {
    const words = new Set(
      given.flat(2).flatMap((one) => (typeof one === 'object' && one ? Object.values(one) : [one])),
    );
    const nodes = nodeNames(cluster).filter((node) => words.has(node));
    const event = recorder.event({ topic, label: describeCall(name, given), nodes }, lasts);
    injected.push({ name, fault, event });
    const heal = (): void => {
      fault.heal();
      if (topic === 'fault') recorder.endEvents((other) => other === event);
    };
    return overriding(fault, { heal, [Symbol.dispose]: heal });
  };
  const rules = FAULTS.map((name) => [
    name,
    (...given: unknown[]): Fault =>
      note(name, given, Reflect.apply(Reflect.get(faults, name), faults, given) as Fault, 'fault', true),
  ]);
  const others: Pick<Faults, 'crash' | 'corrupt' | 'stall' | 'healAll'> = {
    stall: (ms) => {
      const fault = note('stall', [ms], faults.stall(ms), 'fault', false);
      injected.at(-1)!.event.startMs -= ms;
      return fault;
    },
    crash: async (...given) => note('crash', given, await faults.crash(...given), 'down', true),
    corrupt: async (...given) =>
      note('corrupt', [nameOf(given[0]), ...given.slice(1)], await faults.corrupt(...given), 'fault', false),
    healAll: () => {
      faults.healAll();
      recorder.endEvents(({ topic }) => topic === 'fault');
    },
  };
  return overriding(faults, { ...Object.fromEntries(rules), ...others });
}
