import type { Transacting } from '../metadata/format.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { MetadataStore } from '../metadata/store.js';
import type { BucketId } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';

/** Past this many, the homes that are not in use are taken off the list, since every save of the metadata writes it. */
const LISTED_MAX = 256;

/**
 * A home is a bucket beside which commit records are stored. The metadata lists each home before it has any, with the
 * buckets that its records write to. Opening after a crash then knows where to look, and whom to keep waiting.
 */
export class Homes {
  /** How many transactions rely on each home's listing. */
  readonly #users = new Map<BucketId, number>();
  /** The revision of the metadata that has every listing. */
  #listedAt = 0;

  constructor(
    private readonly listed: Metadata['transacting'],
    private readonly sequencer: Pick<Sequencer, 'next'>,
    private readonly metadataStore: Pick<MetadataStore, 'isSaved' | 'save' | 'touch'>,
  ) {}

  get all(): Transacting[] {
    return [...this.listed.values()];
  }

  /** Keeps a home listed until the returned function is called. */
  use(home: BucketId): () => void {
    this.#users.set(home, (this.#users.get(home) ?? 0) + 1);
    return () => {
      const left = this.#users.get(home)! - 1;
      if (left > 0) this.#users.set(home, left);
      else this.#users.delete(home);
    };
  }

  /** Lists a home that is in use, with these buckets. Usually that is on disk already, and there is no need to wait. */
  list(request: RequestContext, home: BucketId, buckets: readonly BucketId[]): Promise<void> | undefined {
    const { since = this.sequencer.next, buckets: known = [] } = this.listed.get(home) ?? {};
    const all = new Set([...known, ...buckets]);
    if (all.size > known.length) {
      if (this.listed.size >= LISTED_MAX) this.unlistIdle();
      this.listed.set(home, { home, since, buckets: [...all] });
      this.#listedAt = this.metadataStore.touch();
    }
    return this.metadataStore.isSaved(this.#listedAt) ? undefined : request.awaitSave(this.#listedAt);
  }

  unlistIdle(): void {
    for (const home of this.listed.keys()) if (!this.#users.has(home)) this.listed.delete(home);
  }

  /** Once this has resolved, any record that the home still has is void. */
  unlist(home: BucketId): Promise<void> {
    this.listed.delete(home);
    return this.metadataStore.save();
  }
}
