import type { CallGate } from '../cluster/gate.js';
import type { Inspector } from '../cluster/inspect.js';
import type { Supervisor } from '../cluster/supervisor.js';
import type { FaultInjector } from '../faults/injector.js';
import type { Target } from '../faults/target.js';
import type { TargetedRule } from '../faults/transport.js';
import type {
  BucketRef,
  CorruptOptions,
  CrashOptions,
  DiskRule,
  Fault,
  HoldFault,
  MessageRule,
  ObjectRule,
  WriteRule,
} from '../faults/types.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Placement } from '../metadata/placement.js';

import { checkMember } from '../ring/node-name.js';
import { invalidArgument } from '../util/errors.js';
import type { Shutdown } from '../util/signal.js';
import type { BucketContext } from './bucket-context.js';
import { checkOptions, type Checks } from './check.js';
import type { Faults } from './cluster-types.js';
import type { Key } from './object-types.js';
import * as is from './is.js';

const BOUND_CHECKS: Checks = {
  probability: is.suchThat('a number from 0 to 1', (value) => typeof value === 'number' && value >= 0 && value <= 1),
  after: is.integer(0),
  times: is.integer(0),
};
const checkBucket = is.suchThat(
  "a bucket's name or handle",
  (bucket) => typeof bucket === 'string' || typeof (bucket as { name?: unknown } | null)?.name === 'string',
);
const OBJECT_CHECKS: Checks = { bucket: checkBucket, key: is.checkedLater, ...BOUND_CHECKS };
const checkDelay = is.suchThat(
  'a number of milliseconds, from 0 to 2^31',
  (ms) => typeof ms === 'number' && ms >= 0 && ms < 2 ** 31,
);
const checkDiskError = is.oneOf('ENOSPC', 'EDQUOT', 'EROFS', 'EACCES', 'EIO');
const checkShift = is.suchThat('a whole number of milliseconds', Number.isSafeInteger);
const checkPart = is.oneOf('object', 'entries');

function checkDiskRule(subject: string, rule: DiskRule): void {
  checkOptions(subject, rule, { error: checkDiskError, ...BOUND_CHECKS });
  checkDiskError(rule.error, 'error');
}

export interface FaultsDeps {
  readonly shutdown: Shutdown;
  readonly members: Metadata['members'];
  readonly placement: Pick<Placement, 'ringSize'>;
  readonly supervisor: Pick<Supervisor, 'crash'>;
  readonly gate: CallGate;
  readonly inspector: Pick<Inspector, 'corrupt'>;
  bucketOf(name: string, type: string | undefined): Pick<BucketContext, 'id' | 'address'>;
}

export class FaultsHandle implements Faults {
  readonly #deps: FaultsDeps;
  readonly #injector: FaultInjector;
  readonly #checkNode: is.Check = (node, name) => {
    this.#deps.shutdown.check();
    checkMember(this.#deps.members, node, name);
  };

  constructor(injector: FaultInjector, deps: FaultsDeps) {
    this.#injector = injector;
    this.#deps = deps;
  }

  drop(rule: MessageRule = {}): Fault {
    return this.#injector.drop(this.#parseRule('drop', rule));
  }

  delay(rule: MessageRule & { readonly ms: number }): Fault {
    const parsed = this.#parseRule('delay', rule, { ms: checkDelay });
    checkDelay(rule.ms, 'ms');
    return this.#injector.delay(parsed, rule.ms);
  }

  duplicate(rule: MessageRule & { readonly ms?: number | undefined } = {}): Fault {
    return this.#injector.duplicate(this.#parseRule('duplicate', rule, { ms: checkDelay }), rule.ms);
  }

  hold(rule: MessageRule = {}): HoldFault {
    return this.#injector.hold(this.#parseRule('hold', rule));
  }

  failWrite(rule: WriteRule = {}): Fault {
    this.#deps.shutdown.check();
    checkOptions('failWrite', rule, { applied: is.boolean, ...OBJECT_CHECKS });
    return this.#injector.failWrite(rule, this.#targetOf(rule), rule.applied ?? true);
  }

  partition(groups: readonly (readonly string[])[], options: { readonly oneWay?: boolean | undefined } = {}): Fault {
    checkOptions('partition', options, { oneWay: is.boolean });
    if (
      !Array.isArray(groups) ||
      groups.length < 2 ||
      !groups.every((group) => Array.isArray(group) && group.length > 0)
    ) {
      throw invalidArgument(`partition takes two or more groups of nodes, such as [['n1'], ['n2', 'n3']]`);
    }
    const nodes: string[] = groups.flat();
    for (const [at, node] of nodes.entries()) {
      this.#checkNode(node, 'partition');
      if (nodes.indexOf(node) < at) throw invalidArgument(`partition names ${node} twice`);
    }
    return this.#injector.partition(groups, options.oneWay ?? false);
  }

  pause(node: string): Fault {
    this.#checkNode(node, 'pause');
    return this.#injector.pause(node);
  }

  skew(node: string, ms: number): Fault {
    this.#checkNode(node, 'skew');
    checkShift(ms, 'the skew');
    return this.#injector.skew(node, ms);
  }

  jumpClock(ms: number): Fault {
    this.#deps.shutdown.check();
    checkShift(ms, 'the jump');
    return this.#injector.skew(undefined, ms);
  }

  stall(ms: number): Fault {
    this.#deps.shutdown.check();
    checkDelay(ms, 'the stall');
    return this.#injector.stall(ms);
  }

  controlFile(rule: DiskRule): Fault {
    this.#deps.shutdown.check();
    checkDiskRule('controlFile', rule);
    return this.#injector.failDisk(undefined, rule);
  }

  disk(node: string, rule: DiskRule): Fault {
    this.#checkNode(node, 'disk');
    checkDiskRule('disk', rule);
    return this.#injector.failDisk(node, rule);
  }

  crash(node: string, options: CrashOptions = {}): Promise<Fault> {
    const { gate, members, supervisor } = this.#deps;
    return gate.inTurn(async () => {
      checkMember(members, node, 'crash');
      checkOptions('crash', options, { lose: is.oneOf('nothing', 'unsynced', 'disk') });
      await supervisor.crash(node, (hasUnsynced) => this.#injector.lose(node, options.lose, hasUnsynced));
      return this.#injector.spent(1);
    });
  }

  corrupt(bucket: BucketRef, key: Key, options: CorruptOptions): Promise<Fault> {
    const { gate, inspector } = this.#deps;
    return gate.run(async () => {
      checkOptions('corrupt', options, { node: this.#checkNode, part: checkPart, silent: is.boolean });
      this.#checkNode(options.node, 'node');
      checkPart(options.part, 'part');
      checkBucket(bucket, 'the bucket');
      const address = this.#bucketOf(bucket).address(key);
      return this.#injector.spent(await inspector.corrupt(address, options));
    });
  }

  healAll(): void {
    this.#injector.healAll();
  }

  #parseRule(subject: string, rule: MessageRule, more: Checks = {}): TargetedRule {
    const { placement, shutdown } = this.#deps;
    shutdown.check();
    checkOptions(subject, rule, {
      from: this.#checkNode,
      to: this.#checkNode,
      vnode: is.integer(0, placement.ringSize - 1),
      kind: is.oneOf('put', 'get', 'scan', 'handoff', 'repair', 'ping'),
      phase: is.oneOf('request', 'reply'),
      ...OBJECT_CHECKS,
      ...more,
    });
    if (rule.kind === 'ping' && rule.bucket !== undefined) throw invalidArgument('a ping concerns no bucket');
    if (rule.kind === 'scan' && rule.key !== undefined)
      throw invalidArgument('a scan concerns a bucket, and no one key');
    return { ...rule, target: this.#targetOf(rule) };
  }

  #targetOf({ bucket, key }: ObjectRule): Target | undefined {
    if (bucket === undefined && key !== undefined)
      throw invalidArgument('a rule that names a key must name its bucket');
    if (bucket === undefined) return undefined;
    const context = this.#bucketOf(bucket);
    return { bucket: context.id, id: key === undefined ? undefined : context.address(key).id };
  }

  #bucketOf(bucket: BucketRef): ReturnType<FaultsDeps['bucketOf']> {
    const { name, type } = typeof bucket === 'string' ? { name: bucket, type: undefined } : bucket;
    return this.#deps.bucketOf(name, type);
  }
}
