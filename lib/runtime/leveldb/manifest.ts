import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Mutex } from '../../util/mutex.js';
import { readRange } from '../files.js';
import { damaged, Decoder, recordsIn } from './coding.js';

/** A table that a manifest lists. Its keys are LevelDB's internal ones: our key, a type and LevelDB's sequence. */
export interface Table {
  readonly name: string;
  readonly size: number;
  readonly smallest: string;
  readonly largest: string;
}

const TAGS = { comparator: 1, log: 2, nextFile: 3, lastSequence: 4, pointer: 5, removed: 6, added: 7, previousLog: 9 };

function fileName(number: number, extension: string): string {
  return `${String(number).padStart(6, '0')}.${extension}`;
}

/** The logs among a store's files, oldest first. */
export function logsAmong(names: readonly string[]): string[] {
  return names.filter((name) => /^\d+\.log$/.test(name)).sort((a, b) => Number.parseInt(a) - Number.parseInt(b));
}

/** Follows a store's manifest, the file in which LevelDB records the tables and logs that make up the store. */
export class Manifest {
  #oldestLog = 0;
  readonly #refreshing = new Mutex();
  name = '';
  /** The length of the records that have been read. */
  length = 0;
  readonly tables = new Map<string, Table>();

  constructor(private readonly dir: string) {}

  /** Reads what LevelDB has added since the last call. The store may be open. */
  refresh(): Promise<void> {
    return this.#refreshing.run(() => this.#read());
  }

  /** The first log whose writes are in no table. A sound store always has it. */
  get oldestLog(): string {
    return fileName(this.#oldestLog, 'log');
  }

  /** The logs that LevelDB would replay, among the store's files. */
  liveLogs(names: readonly string[]): string[] {
    return logsAmong(names).filter((name) => Number.parseInt(name) >= this.#oldestLog);
  }

  /** The highest of LevelDB's sequence numbers that any table's first key has. */
  get flushedSequence(): number {
    let highest = 0;
    for (const { smallest } of this.tables.values()) {
      highest = Math.max(highest, Number(Buffer.from(smallest.slice(-8), 'latin1').readBigUInt64LE() >> 8n));
    }
    return highest;
  }

  async #read(): Promise<void> {
    const [, name] = /^(MANIFEST-\d+)\n$/.exec(await readFile(join(this.dir, 'CURRENT'), 'latin1')) ?? [];
    if (name === undefined) throw damaged('CURRENT', 'does not name a manifest');
    // LevelDB starts a new manifest each time that it opens the store.
    if (name !== this.name) {
      [this.name, this.length, this.#oldestLog] = [name, 0, 0];
      this.tables.clear();
    }
    const file = await open(join(this.dir, name));
    try {
      const added = await readRange(file, this.length, Math.max(0, (await file.stat()).size - this.length));
      for (const { payload, end } of recordsIn(added, this.length, name)) {
        this.#apply(new Decoder(payload, name));
        this.length = end;
      }
    } finally {
      await file.close();
    }
  }

  #apply(edit: Decoder): void {
    while (!edit.isDone) {
      const tag = edit.varint();
      // A length, a level or the whole value follows the tag.
      const number = edit.varint();
      if (tag === TAGS.comparator) edit.skip(number);
      else if (tag === TAGS.log) this.#oldestLog = number;
      else if (tag === TAGS.pointer) edit.string();
      else if (tag === TAGS.removed) this.tables.delete(fileName(edit.varint(), 'ldb'));
      else if (tag === TAGS.added) {
        const name = fileName(edit.varint(), 'ldb');
        this.tables.set(name, { name, size: edit.varint(), smallest: edit.string(), largest: edit.string() });
      } else if (!Object.values(TAGS).includes(tag)) throw damaged(this.name, 'holds a record of an unknown kind');
    }
  }
}
