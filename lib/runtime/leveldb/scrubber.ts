import { readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, ifPresent } from '../files.js';
import type { Watchdog } from '../watchdog.js';
import { checkLogs } from './logs.js';
import { Manifest, type Table } from './manifest.js';
import { TableVerifier } from './table.js';

const MiB = 1 << 20;
const LEDGER = 'ringdex.tables';
const UNFINISHED = 'unfinished\n';

export interface ScrubBudgets {
  /** How many bytes of the tables that look unchanged are verified before a store opens. */
  readonly openBytes: number;
  /** How many bytes one step verifies while tables that opening left for later remain. */
  readonly backlogStepBytes: number;
  /** How many bytes one step verifies after that. */
  readonly stepBytes: number;
  /** How often the steps look for new tables. */
  readonly stepsBetweenSurveys: number;
}

const BUDGETS: ScrubBudgets = {
  openBytes: 128 * MiB,
  backlogStepBytes: 32 * MiB,
  stepBytes: MiB,
  stepsBetweenSurveys: 60,
};

interface Tracked {
  readonly table: Table;
  /** The file's inode, size and times when it was first seen. Any write to the file changes them. */
  readonly fingerprint: string;
  /** Orders the tables by when each was last verified, or written. */
  turn: number;
}

/**
 * Decides which of a store's tables are verified when.
 *
 * A small store is verified in full before it opens. For a large one, a ledger file remembers each table's fingerprint.
 * Opening verifies every table that is new or changed and some of the rest, and `step` does the others.
 */
export class Scrubber {
  readonly #manifest: Manifest;
  #tracked = new Map<string, Tracked>();
  /** The tables that wait to be verified. The next one is at the end. */
  #queue: Tracked[] = [];
  /** Whether the queue holds the tables that opening left for later. */
  #hasBacklog = false;
  /** Whether a table has failed verification. The next open must then trust none of the ledger. */
  #hasFailed = false;
  #turn = 0;
  #steps = 0;

  constructor(
    private readonly dir: string,
    private readonly watchdog: Watchdog,
    private readonly budgets: ScrubBudgets = BUDGETS,
  ) {
    this.#manifest = new Manifest(dir);
  }

  /** Throws if LevelDB must not open the store. */
  async beforeOpen(): Promise<void> {
    await this.watchdog.guard(async () => {
      await this.#manifest.refresh();
      await checkLogs(this.dir, this.#manifest);
    });
    await this.#survey();
    const ledger = await this.watchdog.guard(() => this.#readLedger());
    const unknown: Tracked[] = [];
    for (const tracked of this.#tracked.values()) {
      const turn = ledger.get(`${tracked.table.name} ${tracked.fingerprint}`);
      if (turn === undefined) unknown.push(tracked);
      else this.#queue.push(Object.assign(tracked, { turn }));
      this.#turn = Math.max(this.#turn, turn ?? 0);
    }
    this.#queue.sort(latestFirst);
    await this.#verify(unknown, Infinity);
    await this.#verify(this.#queue, this.budgets.openBytes);
    this.#hasBacklog = this.#queue.length > 0;
    if (this.#hasBacklog) await this.#writeLedger(UNFINISHED);
  }

  /** Verifies the next few tables of an open store. Calls must not overlap. */
  async step(): Promise<void> {
    const { backlogStepBytes, stepBytes, stepsBetweenSurveys } = this.budgets;
    if (!this.#hasBacklog && ++this.#steps % stepsBetweenSurveys === 0) await this.#beginPass();
    await this.#verify(this.#queue, this.#hasBacklog ? backlogStepBytes : stepBytes);
    if (this.#hasBacklog && this.#queue.length === 0) await this.#beginPass();
  }

  /** Verifies every table of an open store. */
  async verifyAll(): Promise<void> {
    await this.#survey();
    await this.#verify([...this.#tracked.values()], Infinity);
  }

  /** Call once LevelDB has closed the store. */
  async afterClose(): Promise<void> {
    await this.#survey();
    await this.#writeLedger('');
  }

  async #beginPass(): Promise<void> {
    await this.#survey();
    this.#queue = [...this.#tracked.values()].sort(latestFirst);
    this.#hasBacklog = false;
    await this.#writeLedger('');
  }

  /** Tracks the tables that the manifest lists now. */
  async #survey(): Promise<void> {
    await this.watchdog.guard(() => this.#manifest.refresh());
    const tracked = new Map<string, Tracked>();
    // A check that runs meanwhile may refresh the manifest.
    for (const table of Array.from(this.#manifest.tables.values())) {
      tracked.set(table.name, this.#tracked.get(table.name) ?? (await this.#track(table)));
    }
    this.#tracked = tracked;
  }

  async #track(table: Table): Promise<Tracked> {
    const found = await this.watchdog.guard(() => ifPresent(stat(join(this.dir, table.name))));
    const fingerprint = [found?.ino, found?.size, found?.mtimeMs, found?.ctimeMs].join();
    return { table, fingerprint, turn: ++this.#turn };
  }

  /** Verifies tables from the end of `queue` until `bytesMax` is reached, and takes them off it. */
  async #verify(queue: Tracked[], bytesMax: number): Promise<void> {
    let verifier: TableVerifier | undefined;
    for (let bytes = 0; bytes < bytesMax && queue.length > 0; ) {
      const tracked = queue.pop()!;
      await this.watchdog
        .guard(() => (verifier ??= new TableVerifier()).verify(this.dir, tracked.table), tracked.table.size)
        .catch(async (error: unknown) => {
          // A compaction may have replaced the table since the survey.
          if (codeOf(error) === 'ENOENT') await this.watchdog.guard(() => this.#manifest.refresh());
          if (!this.#manifest.tables.has(tracked.table.name)) return;
          this.#hasFailed = true;
          throw error;
        });
      tracked.turn = ++this.#turn;
      bytes += tracked.table.size;
    }
  }

  /**
   * Reads the turns of the tables that need not be verified at once, by name and fingerprint. The result is empty if
   * the last process died before it had verified them all, because one of them may have killed it.
   */
  async #readLedger(): Promise<Map<string, number>> {
    const text = await readFile(join(this.dir, LEDGER), 'latin1').catch(() => '');
    const lines = text.startsWith(UNFINISHED) ? [] : text.matchAll(/^(\S+ \S+) (\d+)$/gm);
    return new Map(Array.from(lines, ([, table, turn]) => [table!, Number(turn)]));
  }

  /** Without the ledger the next open only verifies more, so a failure to write it is no error. */
  async #writeLedger(header: string): Promise<void> {
    const tracked = [...this.#tracked.values()];
    if (tracked.reduce((bytes, { table }) => bytes + table.size, 0) <= this.budgets.openBytes) return;
    const lines = tracked.map(({ table, fingerprint, turn }) => `${table.name} ${fingerprint} ${turn}\n`);
    const text = (this.#hasFailed ? UNFINISHED : header) + lines.join('');
    await this.watchdog.guard(() => writeFile(join(this.dir, LEDGER), text)).catch(() => {});
  }
}

function latestFirst(one: Tracked, other: Tracked): number {
  return other.turn - one.turn;
}
