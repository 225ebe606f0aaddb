import type { ClassicLevel } from 'classic-level';

/** Where a key is in a file. Rows have numbers as well as lines, because a line of JSON may hold many. */
export interface KeyUse {
  readonly key: string;
  readonly row: number;
  readonly line: number;
}

/** Remembers the first use of each key in a file. It is on disk, so that its memory does not grow with the file. */
export class KeyLedger {
  private constructor(private readonly level: ClassicLevel<Buffer>) {}

  static async open(dir: string): Promise<KeyLedger> {
    const { ClassicLevel: Level } = await import('classic-level');
    // LevelDB maps each open table into memory, so it gets the fewest and smallest that it allows.
    const sizes = { cacheSize: 1 << 20, writeBufferSize: 1 << 20, maxFileSize: 1 << 20, maxOpenFiles: 74 };
    const level = new Level<Buffer>(dir, { keyEncoding: 'buffer', ...sizes });
    await level.open();
    return new KeyLedger(level);
  }

  /** Maps the row of each use that repeats a key to the line of the first. The same uses give the same answer again. */
  async repeatsAmong(uses: readonly KeyUse[]): Promise<Map<number, number>> {
    const stored = await this.level.getMany(uses.map(({ key }) => Buffer.from(key)));
    const added = new Map<string, string>();
    const repeats = new Map<number, number>();
    uses.forEach(({ key, row, line }, at) => {
      const first = stored[at] ?? added.get(key);
      if (first === undefined) return void added.set(key, `${row} ${line}`);
      const [firstRow, firstLine] = first.split(' ').map(Number);
      if (firstRow !== row) repeats.set(row, firstLine!);
    });
    await this.level.batch([...added].map(([key, value]) => ({ type: 'put', key: Buffer.from(key), value })));
    return repeats;
  }

  close(): Promise<void> {
    return this.level.close();
  }
}
