// Verifies a table file. LevelDB writes a CRC-32C for each block, but the binding never has it checked, so a flipped
// bit would be returned as data, or would abort the process.
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import snappy from 'snappyjs';
import { readRange } from '../files.js';
import { Decoder, damaged, maskedCrc } from './coding.js';
import type { Table } from './manifest.js';

const FOOTER_BYTES = 48;
const MAGIC = 0xdb4775248b80fb57n;
/** Each block is followed by a byte that says how it is compressed, and a checksum. */
const TRAILER_BYTES = 5;
const SNAPPY = 1;
/** Most tables are a little over a mebibyte, and so take one read. */
const WINDOW_BYTES = 3 << 19;

interface Block {
  readonly offset: number;
  readonly size: number;
}

/** Verifies one table at a time, reusing a buffer. New buffers would pile up faster than they are collected. */
export class TableVerifier {
  /** The buffer grows as larger tables are met, up to `WINDOW_BYTES`. */
  #buffer: Buffer = Buffer.alloc(0);

  /** Throws unless the file is intact, and is the table that the manifest describes. */
  async verify(dir: string, table: Table): Promise<void> {
    const file = await open(join(dir, table.name));
    try {
      const { size } = await file.stat();
      if (size !== table.size) throw damaged(`table ${table.name}`, `has ${size} bytes, and should have ${table.size}`);
      if (this.#buffer.length < Math.min(size, WINDOW_BYTES)) {
        this.#buffer = Buffer.allocUnsafeSlow(Math.min(2 * size, WINDOW_BYTES));
      }
      await new TableFile(file, table, this.#buffer).verify();
    } finally {
      await file.close();
    }
  }
}

/** A table holds data blocks, LevelDB's filter block, a block that points to that, an index, and a footer. */
class TableFile {
  readonly #name: string;
  #window: Buffer = Buffer.alloc(0);
  #windowAt = 0;

  constructor(
    private readonly file: FileHandle,
    private readonly table: Table,
    private readonly buffer: Buffer,
  ) {
    this.#name = `table ${table.name}`;
  }

  async verify(): Promise<void> {
    const footer = await this.#read(this.table.size - FOOTER_BYTES, FOOTER_BYTES);
    if (footer.readBigUInt64LE(FOOTER_BYTES - 8) !== MAGIC) throw damaged(this.#name, 'has a damaged footer');
    const handles = new Decoder(footer, this.#name);
    const [meta, index] = [blockAt(handles), blockAt(handles)];
    const data = blocksListed(this.#entries(await this.#checked(index)));
    const filters = blocksListed(this.#entries(await this.#checked(meta)));
    let [smallest, largest] = ['', ''];
    for (const block of [...data, ...filters]) {
      const bytes = await this.#checked(block);
      if (block === data[0]) smallest = keysListed(this.#entries(bytes))[0]!;
      if (block === data.at(-1)) largest = keysListed(this.#entries(bytes)).at(-1)!;
    }
    if (smallest !== this.table.smallest || largest !== this.table.largest) {
      throw damaged(this.#name, 'is not the table that the manifest describes');
    }
  }

  /** Reads and verifies a block with its trailer. The bytes are valid only until the next read. */
  async #checked({ offset, size }: Block): Promise<Buffer> {
    const bytes = await this.#read(offset, size + TRAILER_BYTES);
    if (bytes.readUInt32LE(size + 1) !== maskedCrc(bytes.subarray(0, size + 1))) {
      throw damaged(this.#name, `holds a block that does not match its checksum, at byte ${offset}`);
    }
    return bytes;
  }

  /** A block's entries, without the list of restart points that ends it. */
  #entries(bytes: Buffer): Decoder {
    const stored = bytes.subarray(0, -TRAILER_BYTES);
    const block = bytes.at(-TRAILER_BYTES) === SNAPPY ? snappy.uncompress(stored) : stored;
    const restarts = block.readUInt32LE(block.length - 4);
    return new Decoder(block.subarray(0, block.length - 4 * (restarts + 1)), this.#name);
  }

  async #read(offset: number, length: number): Promise<Buffer> {
    const { size } = this.table;
    if (!(offset >= 0 && offset + length <= size)) throw damaged(this.#name, 'points outside itself');
    if (length > this.buffer.length) return readRange(this.file, offset, length);
    if (offset < this.#windowAt || offset + length > this.#windowAt + this.#window.length) {
      this.#windowAt = Math.max(0, Math.min(offset, size - this.buffer.length));
      this.#window = await readRange(this.file, this.#windowAt, Math.min(size, this.buffer.length), this.buffer);
    }
    return this.#window.subarray(offset - this.#windowAt, offset - this.#windowAt + length);
  }
}

function blockAt(handle: Decoder): Block {
  return { offset: handle.varint(), size: handle.varint() };
}

// An entry has three lengths: of what its key shares with the one before, of the rest of its key, and of its value.

function blocksListed(entries: Decoder): Block[] {
  const blocks: Block[] = [];
  while (!entries.isDone) {
    const [, unshared] = [entries.varint(), entries.varint(), entries.varint()];
    entries.skip(unshared);
    blocks.push(blockAt(entries));
  }
  return blocks;
}

function keysListed(entries: Decoder): string[] {
  const keys: string[] = [];
  while (!entries.isDone) {
    const [shared, unshared, valueLength] = [entries.varint(), entries.varint(), entries.varint()];
    keys.push((keys.at(-1) ?? '').slice(0, shared) + entries.string(unshared));
    entries.skip(valueLength);
  }
  return keys;
}
