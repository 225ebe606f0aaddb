import { statSync } from 'node:fs';
import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ifPresent, readRange, syncDirectory, syncFile } from '../files.js';
import { BLOCK_BYTES, damaged, firstSequence } from './coding.js';
import { logsAmong, type Manifest } from './manifest.js';

/**
 * Throws unless a closed store's logs carry on from its tables. LevelDB would silently open a store without its log,
 * and silently replay an old log over newer tables.
 */
export async function checkLogs(dir: string, manifest: Manifest): Promise<void> {
  const logs = manifest.liveLogs(await readdir(dir));
  if (logs[0] !== manifest.oldestLog) throw damaged(`log ${manifest.oldestLog}`, 'is missing');
  const { flushedSequence } = manifest;
  for (const name of logs) {
    const file = await open(join(dir, name));
    const block = await readRange(file, 0, BLOCK_BYTES).finally(() => file.close());
    if ((firstSequence(block) ?? Infinity) <= flushedSequence) throw damaged(`log ${name}`, 'is older than the tables');
  }
}

/**
 * Completes LevelDB's synced writes. When its write buffer fills, LevelDB starts a new log, and syncs neither the new
 * log's entry in the directory nor the end of the old log. A power cut could then take acknowledged writes.
 */
export class LogSyncer {
  /** The newest log whose directory entry is known to be synced. */
  #log: string | undefined;
  /** That log's size, if nothing has been written since the size was read. */
  #bytes: number | undefined;

  constructor(private readonly dir: string) {}

  /** Runs a write. A synced write that did not grow the known log went to a new log, so the missing syncs follow. */
  async around(write: () => Promise<void>, sync: boolean): Promise<void> {
    const before = sync && (this.#bytes ?? this.#logBytes());
    this.#bytes = undefined;
    await write();
    if (before === false) return;
    const after = this.#logBytes();
    if (after > before) return void (this.#bytes = after);
    const logs = logsAmong(await readdir(this.dir)).map((name) => join(this.dir, name));
    // A log that is gone has become a synced table.
    await Promise.all([syncDirectory(this.dir), ...logs.slice(0, -1).map((log) => ifPresent(syncFile(log)))]);
    this.#log = logs.at(-1);
  }

  /** The log is open, so the system has its size in memory, and a synchronous call costs less than the thread pool. */
  #logBytes(): number {
    return this.#log === undefined ? 0 : (statSync(this.#log, { throwIfNoEntry: false })?.size ?? 0);
  }
}
