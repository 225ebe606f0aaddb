// Stores the lines of a dump in a new cluster.
import { parseKey, parseName } from '../api/check.js';
import type { Modules } from '../cluster/assemble.js';
import { type StartedWrite, writeAll } from '../kv/bulk.js';
import type { Batcher } from '../kv/write.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import type { Metadata } from '../metadata/metadata.js';
import type { BucketId } from '../object/address.js';
import { sizeOf } from '../object/change.js';
import type { Intent } from '../object/intent.js';
import { hasExpired, type Sibling } from '../object/record.js';
import { toBytes, toText } from '../util/bytes.js';
import { RingdexError, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import {
  atLine,
  damaged,
  describeBucket,
  forLine,
  type Numbered,
  type ObjectLine,
  restoreBucket,
  restoreBytes,
  type SettingLine,
} from './format.js';
import { restoreIndex, restoreJob } from './settings.js';
import { restoreSibling } from './siblings.js';

/** Writes to one partition share their messages, so many are kept under way. */
const WRITES_AT_ONCE = 1024;

export interface RestoreCounts {
  readonly objects: number;
  /** Objects that were left out, because they have expired since the export. */
  readonly expired: number;
}

/** Objects go through the write pipeline, which writes their mappings, checks unique terms and enters them in the feed. */
export class Loader {
  readonly #counts = { objects: 0, expired: 0 };
  /** The id that each of the dump's jobs has in this cluster. */
  readonly #jobIds = new Map<number, number>();
  #batch: { readonly bucket: BucketId; readonly batcher: Batcher } | undefined;

  constructor(
    private readonly modules: Modules,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** Call before `loadObjects`. It stores types, props and the indexes that are ready. */
  async loadSettings(lines: readonly Numbered<SettingLine>[]): Promise<void> {
    const { sequencer, settler } = this.modules;
    for (const { line } of lines) if (line.kind === 'job') this.#jobIds.set(line.id, sequencer.take());
    await this.#commit(lines.filter(({ line }) => !isUnfinished(line)));
    await settler.settle({ signal: this.signal });
  }

  async loadObjects(
    lines: AsyncIterable<Numbered<ObjectLine>>,
    onProgress?: (objects: number) => void,
  ): Promise<RestoreCounts> {
    const start = ({ number, line }: Numbered<ObjectLine>): StartedWrite => {
      const { done, bytes } = forLine(number, () => this.#write(line));
      return { bytes, done: done.catch((error: unknown) => Promise.reject(atLine(number, error))) };
    };
    await writeAll(keyed(lines), start, {
      concurrency: WRITES_AT_ONCE,
      clock: this.modules.clock,
      signal: this.signal,
      onProgress: ({ written }) => onProgress?.(written),
    }).catch((error: unknown) => {
      // The wrapper's message is about `putMany`, which the user did not call.
      throw error instanceof RingdexError ? (error.cause ?? error) : error;
    });
    return this.#counts;
  }

  /**
   * Call after `loadObjects`. It stores the jobs, and the indexes that are not ready, whose rules the objects need not
   * meet. No job is started here, so the objects stay as the dump has them until the cluster is next opened.
   */
  async loadUnfinished(lines: readonly Numbered<SettingLine>[]): Promise<void> {
    await this.#commit(lines.filter(({ line }) => isUnfinished(line)));
  }

  /** A commit runs its change twice, so whatever must be the same both times is taken first. */
  async #commit(lines: readonly Numbered<SettingLine>[]): Promise<void> {
    const { metadataStore, sequencer } = this.modules;
    const seqNos = lines.map(() => sequencer.take());
    await metadataStore.commit((metadata) => {
      for (const [at, { number, line }] of lines.entries())
        forLine(number, () => this.#apply(metadata, line, seqNos[at]!));
    });
  }

  #apply({ catalog, jobs, placement }: Metadata, line: SettingLine, seqNo: number): void {
    const { jobManager, time } = this.modules;
    if (line.kind === 'type') {
      if (line.type !== DEFAULT_TYPE) catalog.createType(parseName(line.type, 'a bucket type'), line.props);
      return;
    }
    const bucket = restoreBucket(line);
    if (line.kind === 'bucket') {
      catalog.setProps(bucket, line.props, { seqNo, now: time.now() });
      // The bucket is empty, and each write from now on is entered in the feed.
      catalog.setFeedFilled(bucket, catalog.settings(bucket).feed?.since);
    } else if (line.kind === 'job') {
      const id = this.#jobIds.get(line.id)!;
      jobs.set(id, restoreJob(line, id, placement.ringSize));
    } else {
      const index = restoreIndex(line);
      catalog.setIndex(bucket, index.field, index);
      if (index.state !== 'building' && index.state !== 'dropping') return;
      const kind = index.state === 'building' ? 'createIndex' : 'dropIndex';
      jobs.set(seqNo, { ...jobManager.prepare({ kind, bucket, order: index.field }), id: seqNo });
    }
  }

  #write(line: ObjectLine): StartedWrite {
    const { catalog, pipeline, placement, requests } = this.modules;
    const bucket = restoreBucket(line);
    const address = placement.addressOf(bucket, parseKey(toBytes(restoreBytes(line.key))));
    const { props, indexes } = catalog.settings(bucket);
    if (line.siblings.length === 0) throw damaged('the object has no siblings');
    checkLimit('siblingsMax', line.siblings.length, 'the number of siblings');
    const siblings = line.siblings.map((one) => ({ ...restoreSibling(one, indexes), seqNo: 0 }));
    if (this.#batch?.bucket !== bucket) this.#batch = { bucket, batcher: pipeline.batcher() };
    // Every replica must take the write. Nothing is synced until the whole cluster is.
    const durability = { w: props.nVal, pw: props.nVal, sync: false };
    const request = requests.begin({ signal: this.signal });
    const done = pipeline.write(request, address, this.#intentOf(line, siblings), durability, this.#batch.batcher);
    return { done, bytes: sizeOf(siblings) };
  }

  #intentOf(line: ObjectLine, siblings: readonly Sibling[]): Intent {
    const jobs = line.jobs?.flatMap((id) => this.#jobIds.get(id) ?? []) ?? [];
    const decide: Intent['decide'] = (live, { now, timeOffset }) => {
      if (live) throw damaged(`key ${show(toText(restoreBytes(line.key)))} of ${describeBucket(line)} comes twice`);
      // Each sibling gets a sequence number of its own, since a context tells them apart by that.
      const kept = siblings
        .map((one) => ({ ...one, expiresAt: one.expiresAt && one.expiresAt + timeOffset }))
        .filter(({ expiresAt }) => !hasExpired(expiresAt, now))
        .map((one) => ({ ...one, seqNo: this.modules.sequencer.take() }));
      this.#counts[kept.length > 0 ? 'objects' : 'expired'] += 1;
      return kept.length > 0 ? (seqNo) => ({ seqNo, generation: line.generation, siblings: kept, jobs }) : undefined;
    };
    return { needsStored: true, decide };
  }
}

function isUnfinished(line: SettingLine): boolean {
  return line.kind === 'job' || (line.kind === 'index' && line.state !== 'ready');
}

/** `writeAll` wants a key in each item. A failure here is reported by its line instead. */
async function* keyed<Item>(items: AsyncIterable<Item>): AsyncGenerator<Item & { key: string }, void> {
  for await (const item of items) yield { ...item, key: '' };
}
