import type { Row } from '../index/term.js';
import type { FeedWatcher, Successor } from '../kv/feed-writes.js';
import type { Address } from '../object/address.js';
import { sizeOf } from '../object/change.js';
import { changeTerm, endOfLife } from '../object/feed-mark.js';
import type { MaybeObject, StoredObject } from '../object/record.js';
import { type ByteString, contains, type Span } from '../util/bytes.js';
import { Signal } from '../util/signal.js';

/** A live reader that falls further behind than this reads from the replicas again. */
const [TAIL_COUNT_MAX, TAIL_BYTES_MAX] = [4096, 4 << 20];

/** A row of the feed, with its object if the reader wants those. */
export interface FeedRow {
  readonly row: Row;
  readonly object: MaybeObject;
}

/** What one pass of a reader hears from the writes to its bucket, without asking any replica. */
export class Tail implements FeedWatcher {
  readonly changed = new Signal();
  /** Goes up with each write that fails. Such a write may hide a row from a scan, or show up later. */
  failures = 0;
  /** Whether every acknowledged change since the pass began is here, or has been taken. */
  isWhole = true;
  /** The earliest expiry that those changes have. */
  expiresAt = Infinity;
  /** The latest change of each key. */
  readonly #latest = new Map<ByteString, FeedRow & { readonly bytes: number }>();
  #bytes = 0;
  /** For a reader that will end: the keys that were written while their rows had yet to be read. */
  readonly moved = new Map<ByteString, Address>();

  constructor(
    private readonly isLive: boolean,
    private readonly keepsObjects: boolean,
    public unread: Span,
  ) {}

  onOpen(successors: readonly Successor[]): void {
    if (this.isLive) return;
    for (const { address, previous, object } of successors) {
      if (!isChange(object)) continue;
      const isUnread = previous === 'unknown' || (previous?.mark && contains(this.unread, rowOf(address, previous)));
      if (isUnread) this.moved.set(address.key, address);
    }
  }

  onEnd(successors: readonly Successor[], isAcknowledged: boolean): void {
    if (!isAcknowledged) this.failures += 1;
    else if (this.isLive && this.isWhole) for (const one of successors) this.#add(one);
    if (!isAcknowledged || this.#latest.size > TAIL_COUNT_MAX || this.#bytes > TAIL_BYTES_MAX) this.#giveUp();
    this.changed.notify();
  }

  onProps(): void {
    this.changed.notify();
  }

  #giveUp(): void {
    this.isWhole = false;
    this.#latest.clear();
  }

  /** Takes out the rows before `below`, and returns those from `first` on, in order. */
  take(first: Row, below: Row): FeedRow[] {
    const taken: FeedRow[] = [];
    for (const [key, change] of this.#latest) {
      if (change.row >= below) continue;
      this.#latest.delete(key);
      this.#bytes -= change.bytes;
      if (change.row >= first) taken.push(change);
    }
    return taken.sort((one, other) => (one.row < other.row ? -1 : 1));
  }

  #add({ address, object }: Successor): void {
    if (!isChange(object)) return;
    const row = rowOf(address, object);
    const bytes = row.length + (this.keepsObjects ? sizeOf(object.siblings) : 0);
    this.#bytes += bytes - (this.#latest.get(address.key)?.bytes ?? 0);
    this.#latest.set(address.key, { row, bytes, object: this.keepsObjects ? object : undefined });
    this.expiresAt = Math.min(this.expiresAt, (object.siblings.length > 0 && endOfLife(object)) || Infinity);
  }
}

/** A record that is only stored again keeps its mark. */
function isChange({ mark, seqNo }: StoredObject): boolean {
  return mark?.seqNo === seqNo;
}

function rowOf({ key }: Address, object: StoredObject): Row {
  return `${changeTerm(object.mark!, object)}\0${key}`;
}
