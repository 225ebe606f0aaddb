import { open, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { StoreError } from './store.js';

const TABLE_SUMS = 'ringdex.sums';

/** An open checks no more of a store than this, most recently changed first, so that it stays quick. */
const CHECKED_BYTES_MAX = 256 << 20;
/** Tables pass through one buffer, since a buffer for each would pile up faster than they are collected. */
const READ_BYTES = 1 << 19;

interface Table {
  readonly name: string;
  readonly size: number;
  readonly changedAt: number;
}

/**
 * Checksums of a closed store's table files.
 *
 * LevelDB does not verify what it reads, and a flipped bit that moves a key hides its record from our own checksums.
 * Tables never change, so each is summed when the store closes and checked when it next opens.
 */
export class TableSums {
  readonly #path: string;
  /** By `identityOf`, because LevelDB may use the name of an unfinished table again. */
  readonly #known = new Map<string, number>();

  constructor(path: string) {
    this.#path = path;
  }

  /** Throws if a table has changed. Otherwise it removes the sums, which go stale once the store is open. */
  async check(): Promise<void> {
    const text = await readFile(join(this.#path, TABLE_SUMS), 'latin1').catch(() => '');
    const saved = new Map(Array.from(text.matchAll(/^(\S+) (\d+)\n/gm), ([, name, sum]) => [name, Number(sum)]));
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    let bytes = 0;
    for (const table of (await this.#tables()).sort((a, b) => b.changedAt - a.changedAt)) {
      const sum = saved.get(table.name);
      if (sum === undefined) continue;
      bytes += table.size;
      if (bytes <= CHECKED_BYTES_MAX && sum !== (await this.#sum(table, buffer))) {
        throw new StoreError('damaged', `table ${table.name} does not match its checksum in ${TABLE_SUMS}`);
      }
      this.#known.set(identityOf(table), sum);
    }
    await rm(join(this.#path, TABLE_SUMS), { force: true });
  }

  /** Call once the store is closed. */
  async save(): Promise<void> {
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    let text = '';
    for (const table of await this.#tables()) {
      text += `${table.name} ${this.#known.get(identityOf(table)) ?? (await this.#sum(table, buffer))}\n`;
    }
    if (text !== '') await writeFile(join(this.#path, TABLE_SUMS), text);
  }

  async #tables(): Promise<Table[]> {
    const names = (await readdir(this.#path)).filter((name) => name.endsWith('.ldb'));
    return Promise.all(
      names.map(async (name) => {
        const { size, mtimeMs } = await stat(join(this.#path, name));
        return { name, size, changedAt: mtimeMs };
      }),
    );
  }

  async #sum({ name }: Table, buffer: Buffer): Promise<number> {
    const file = await open(join(this.#path, name));
    try {
      for (let sum = 0; ; ) {
        const { bytesRead } = await file.read(buffer);
        if (bytesRead === 0) return sum;
        sum = crc32(buffer.subarray(0, bytesRead), sum);
      }
    } finally {
      await file.close();
    }
  }
}

function identityOf({ name, size, changedAt }: Table): string {
  return `${name} ${size} ${changedAt}`;
}
