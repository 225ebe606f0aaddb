import { setTimeout } from 'node:timers/promises';
import type { ClusterStatus, RepairResult } from '../ringdex.js';
import { RingdexError } from '../util/errors.js';
import { EXIT } from './arguments.js';
import type { OutputFlags } from './inspect-commands.js';
import { interruptible } from './signals.js';
import { isOwned, type Store, withFlagAdvice, withStore } from './store.js';
import { printable, type ShowProgress, withProgress, writeLines } from './terminal.js';
import { jsonLine } from './values.js';

interface Report extends RepairResult {
  readonly result: 'sound' | 'mended' | 'failed';
  /** The nodes whose stores were verified. */
  readonly checked: readonly string[];
  /** The stores and files that were found damaged. They have been rebuilt, unless `problems` says otherwise. */
  readonly damage: readonly string[];
  /** What is still wrong, or could not be checked. */
  readonly problems: readonly string[];
  /** The warnings of `status`, which may explain a problem. Alone they do not fail the check. */
  readonly warnings: readonly string[];
}

const STATUSES = { sound: 0, mended: EXIT.mended, failed: EXIT.failure } as const;
const PASSES_MAX = 4;
const POLL_MS = 100;
/** An attached check stops waiting for a rebuild that has not moved in this many polls. */
const IDLE_POLLS_MAX = 100;

/** Resolves to the exit status. */
export async function runCheck(dir: string, flags: OutputFlags): Promise<number> {
  const report = await interruptible((signal) =>
    withStore(dir, { ...flags, reportsHealth: true }, (store, damage) =>
      withProgress((progress) => new Check(store, damage, progress, signal).run()),
    ),
  );
  await writeLines(flags.json ? [jsonLine(report)] : linesOf(report).map(printable));
  return STATUSES[report.result];
}

/** One check of a cluster, and what it has found so far. */
class Check {
  /** The stores that the owner of an attached cluster was seen to rebuild. */
  readonly #rebuilt = new Set<string>();
  /** How many stores that owner gave up during a repair. A small one is rebuilt before its status can show it. */
  #lostInRepairs = 0;
  #repaired: RepairResult = { objectsRepaired: 0, entriesRepaired: 0 };

  constructor(
    private readonly store: Store,
    private readonly damage: readonly string[],
    private readonly progress: ShowProgress,
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<Report> {
    const { store, progress } = this;
    if (isOwned(store)) {
      // The events also count what a repair mends before it fails.
      store.on('repair', (result) => this.#count(result));
      store.on('transfer', ({ vnode, to, done, total }) => progress(`rebuilding vnode ${vnode} on ${to}`, done, total));
    }
    await this.#failureOf(this.#settle());
    let failures: (string | undefined)[];
    let known: number;
    let passes = 0;
    // A pass that finds a store damaged has it rebuilt, and the new store needs a pass of its own.
    do {
      known = this.#damage.length;
      progress('verifying every store and index entry');
      failures = [await this.#failureOf(this.#repair()), await this.#failureOf(this.#settle())];
    } while (this.#damage.length > known && ++passes < PASSES_MAX);
    if (this.#damage.length > known) failures.push('new damage appeared in every pass, as on a disk that is failing');
    return this.#report(await store.status(), failures);
  }

  get #damage(): string[] {
    const unseen = Math.max(this.#lostInRepairs - this.#rebuilt.size, 0);
    return [
      ...this.damage,
      ...Array.from(this.#rebuilt, (node) => `the store of ${node} was unusable`),
      ...Array.from({ length: unseen }, () => "a store was unusable, which the owner's storeLost event names"),
    ];
  }

  #report({ nodes, warnings }: ClusterStatus, failures: readonly (string | undefined)[]): Report {
    const isChecked = ({ state }: (typeof nodes)[number]): boolean => state === 'up' || state === 'leaving';
    const problems = [
      ...nodes
        .filter((node) => !isChecked(node))
        .map(({ name, state }) => `${name} is ${state}, so it was not checked`),
      ...new Set(failures.filter((failure) => failure !== undefined)),
    ];
    const { objectsRepaired, entriesRepaired } = this.#repaired;
    const damage = this.#damage;
    const wasDamaged = damage.length + objectsRepaired + entriesRepaired > 0;
    return {
      result: problems.length > 0 ? 'failed' : wasDamaged ? 'mended' : 'sound',
      checked: nodes.filter(isChecked).map(({ name }) => name),
      damage,
      objectsRepaired,
      entriesRepaired,
      problems,
      warnings: warnings.map(withFlagAdvice),
    };
  }

  async #repair(): Promise<void> {
    const { store, signal } = this;
    if (isOwned(store)) {
      await store.repair({ signal });
      return;
    }
    const before = await storesLost(store);
    this.#count(await store.repair({ signal }));
    this.#lostInRepairs += (await storesLost(store)) - before;
  }

  #count({ objectsRepaired, entriesRepaired }: RepairResult): void {
    this.#repaired = {
      objectsRepaired: this.#repaired.objectsRepaired + objectsRepaired,
      entriesRepaired: this.#repaired.entriesRepaired + entriesRepaired,
    };
  }

  /** Waits for rebuilds. An attached cluster has neither `settle` nor events, so its status is watched instead. */
  async #settle(): Promise<void> {
    const { store, signal } = this;
    if (isOwned(store)) return store.settle({ signal });
    for (let idle = 0, last = ''; idle < IDLE_POLLS_MAX; idle++) {
      const { nodes, transfers } = await store.status();
      const rebuilding = nodes.filter(({ state }) => state === 'rebuilding').map(({ name }) => name);
      if (rebuilding.length === 0) return;
      for (const name of rebuilding) this.#rebuilt.add(name);
      this.progress(`rebuilding ${rebuilding.join(', ')}`);
      if (JSON.stringify(transfers) !== last) [idle, last] = [0, JSON.stringify(transfers)];
      await setTimeout(POLL_MS, undefined, { signal });
    }
  }

  /** Why the work failed, if that is a finding about the cluster and not the end of the check. */
  async #failureOf(work: Promise<void>): Promise<string | undefined> {
    try {
      await work;
      return undefined;
    } catch (error) {
      if (!(error instanceof RingdexError) || error.code === 'ABORTED' || error.code === 'CLOSED') throw error;
      return error.message;
    }
  }
}

/** How many stores the owner has given up since it opened the cluster. */
async function storesLost(store: Store): Promise<number> {
  return (await store.metrics()).counters.storesLost;
}

function linesOf({ result, checked, damage, objectsRepaired, entriesRepaired, problems, warnings }: Report): string[] {
  const verdicts = {
    sound: 'every store and index entry is sound',
    mended: 'there was damage, and all of it is mended',
    failed: 'damage remains, or not everything could be checked',
  };
  return [
    `checked: ${checked.join(', ') || 'no node'}`,
    ...damage.map((finding) => `damaged: ${finding}`),
    ...(objectsRepaired > 0 ? [`copies of objects mended: ${objectsRepaired}`] : []),
    ...(entriesRepaired > 0 ? [`index entries mended: ${entriesRepaired}`] : []),
    ...problems.map((problem) => `problem: ${problem}`),
    ...warnings.map((warning) => `warning: ${warning}`),
    `${result}: ${verdicts[result]}`,
  ];
}
