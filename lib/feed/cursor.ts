import type { Row } from '../index/term.js';
import type { MetadataVersion } from '../metadata/lineage.js';
import type { FeedSettings } from '../object/feed-mark.js';
import type { SeqNo } from '../object/record.js';
import { RingdexError } from '../util/errors.js';
import { openToken, sealToken } from '../util/token.js';

/** Where a reader of a feed stands. */
export interface Position {
  /** The rows from this one on are unread. */
  readonly from: Row;
  /** Every delete and expiry that the reader has yet to hear of came at this time or later. */
  readonly time: number;
  /** The reader began here with no cursor, and so is not told of earlier deletes. */
  readonly startedAt: SeqNo;
}

/** A position, with the state of the cluster that it belongs to. */
export interface Cursor extends Position, MetadataVersion {
  /** The `since` of the feed. */
  readonly since: SeqNo;
  /** A sequence number from after all the writes that the reader has passed. */
  readonly seenUpTo: SeqNo;
  /** How many losses the cluster had accepted. */
  readonly losses: number;
}

/** `scope` names the cluster and the bucket. */
export function encodeCursor(
  scope: string,
  { from, opening, since, seenUpTo, version, time, startedAt, losses }: Cursor,
): string {
  const numbers = [since, seenUpTo, version, time, startedAt, losses].map((number) => number.toString(36));
  return sealToken(`changes ${scope}`, `${numbers.join()},${opening};${from}`);
}

export function decodeCursor(scope: string, given: unknown): Cursor {
  const opened = openToken(`changes ${scope}`, given);
  if (opened === 'damaged')
    throw new RingdexError('INVALID_CONTINUATION', 'since must be a cursor exactly as a change gave it');
  if (opened === 'foreign') throw unusable('is not from the change feed of this bucket and cluster');
  const at = opened.payload.indexOf(';');
  const parts = opened.payload.slice(0, at).split(',');
  const [since = 0, seenUpTo = 0, version = 0, time = 0, startedAt = 0, losses = 0] = parts.map((part) =>
    Number.parseInt(part, 36),
  );
  return {
    since,
    seenUpTo,
    version,
    time,
    startedAt,
    losses,
    opening: parts.at(-1)!,
    from: opened.payload.slice(at + 1),
  };
}

/** Throws unless the feed is the one that began at `since`, and still has every change from `time` on. */
export function checkRetained(time: number, since: SeqNo, feed: FeedSettings, now: number): void {
  if (since !== feed.since) throw unusable('is from before the change feed was last turned on');
  if (time < feed.floorMs) throw unusable('is older than an earlier keepChangesMs allowed');
  if (time <= now - feed.keepMs) {
    const advice = 'If a reader is too slow for that, first raise keepChangesMs';
    throw unusable(`is older than keepChangesMs, ${feed.keepMs} ms`, advice);
  }
}

export function unusable(problem: string, advice?: string): RingdexError {
  const message = `the cursor ${problem}: start again, without since`;
  return new RingdexError('INVALID_CONTINUATION', advice ? `${message}. ${advice}` : message);
}
