import { type ByteString, decodeShort } from '../bytes.js';
import { beyond, type Span, startingWith } from '../index/span.js';
import { type Chunk, type Store, StoreError } from '../runtime/store.js';
import { isEntryIntact } from '../vnode/entry.js';
import { ENTRIES, OBJECTS } from '../vnode/keys.js';
import { filedHash, type Mirror, type Resident } from '../vnode/mirror.js';
import { TermFilter } from '../vnode/term-filter.js';
import type { Authority } from './authority.js';
import type { Volume } from './volume.js';
import type { Writer } from './writer.js';

const BOUNDS = { countMax: 1024, bytesMax: 1 << 20 };
/** Building a filter reads the whole store, so a program that opens a cluster for a few reads is spared it. */
const UNFILTERED_READS_MAX = 64;

/** Fills a node's mirror from its store, a chunk at a time, while reads go to the disk and writes go on. */
export class Warmer {
  readonly #volume: Volume;
  readonly #writer: Writer;
  readonly #authority: Authority;
  #filtering: Promise<void> | undefined;
  #loading: Promise<unknown> = Promise.resolve();

  constructor(volume: Volume, writer: Writer, authority: Authority) {
    this.#volume = volume;
    this.#writer = writer;
    this.#authority = authority;
  }

  /** Builds a filter if reads have missed one, or the one in use is mostly terms that are gone. */
  refreshFilter(mirror: Mirror): Promise<void> | undefined {
    const { filter, unfilteredReads } = mirror;
    const isDue = filter ? filter.isWorn : unfilteredReads > UNFILTERED_READS_MAX;
    if (this.#filtering || !isDue) return;
    return (this.#filtering = this.#buildFilter(mirror).finally(() => {
      mirror.nextFilter = undefined;
      mirror.unfilteredReads = 0;
      this.#filtering = undefined;
    }));
  }

  /** Loads the indexes that are declared resident, and lets the others go. */
  loadResidents(): Promise<void> {
    const done = this.#loading.then(async () => {
      const { mirror } = await this.#volume.forReading();
      const wanted = this.#authority.residentIndexes();
      for (const prefix of mirror.residents.keys()) if (!wanted.includes(prefix)) mirror.evict(prefix);
      for (const [prefix, resident] of mirror.residents) if (mirror.mayFitNow(resident)) mirror.evict(prefix);
      for (const prefix of wanted) {
        if (this.#volume.mirror?.residents.has(prefix)) continue;
        // A store that has failed a write is opened again here, with a new mirror.
        await this.#writer.alone(() => Promise.resolve());
        if (this.#volume.mirror) await this.#load(this.#volume.mirror, prefix);
      }
    });
    this.#loading = done.catch(() => {});
    return done;
  }

  async #buildFilter(mirror: Mirror): Promise<void> {
    // The worn one goes first, as the budget has room for one.
    mirror.filter = undefined;
    const filter = new TermFilter(this.#authority.filterBytes());
    // From a moment between batches, every key is either in the store or will be foreseen.
    const store = await this.#writer.alone((open) => {
      mirror.nextFilter = filter;
      return Promise.resolve(open);
    });
    for (const area of [ENTRIES, OBJECTS]) {
      for (let span: Span | undefined = startingWith(area); span; ) {
        const { pairs, more }: Chunk<unknown> = await (area === ENTRIES
          ? store.readText(span, BOUNDS)
          : store.readBytes(span, BOUNDS));
        for (const [key] of pairs) filter.add(filedHash(key)!);
        span = more ? beyond(span, pairs.at(-1)![0]) : undefined;
      }
    }
    mirror.filter = filter;
    filter.builtSize = filter.size;
  }

  async #load(mirror: Mirror, prefix: ByteString): Promise<void> {
    const resident: Resident = { state: 'loading', vnodes: new Map(), sizeBytes: 0, wantedBytes: 0 };
    mirror.residents.set(prefix, resident);
    const step = async (store: Store, span: Span): Promise<Span | undefined> => {
      const { pairs, more } = await store.readText(span, BOUNDS);
      for (const [key, value] of pairs) {
        const row = key.slice(prefix.length + 2);
        if (!isEntryIntact(row, value)) throw new StoreError('damaged', 'an index entry fails its checksum');
        mirror.place(resident, decodeShort(key, prefix.length), row, value);
      }
      return more && resident.state === 'loading' ? beyond(span, pairs.at(-1)![0]) : undefined;
    };
    try {
      for (let rest: Span | undefined = startingWith(prefix); rest; ) {
        const span: Span = rest;
        // Alone, so that no write comes between reading a row and placing it.
        rest = await this.#writer.alone((store) => step(store, span));
      }
    } catch (error) {
      if (mirror.residents.get(prefix) === resident) mirror.evict(prefix);
      throw error;
    }
    if (resident.state === 'loading') resident.state = 'ready';
  }
}
