import type { RecordedCall, RecordedDelete, RecordedGet, RecordedPut } from '../history.js';
import { Deadlines, getOrAdd, rank } from './search.js';
import { type Bytes, type Content, contentOf } from './terms.js';

export type Expiry = readonly [earliestMs: number, latestMs: number];
/** A put or delete. `expiry` is set on a write that inherits its expiry from an earlier one. */
export type Write = (RecordedPut | RecordedDelete) & { readonly expiry?: Expiry | undefined };
/** A call that returned a context. */
export type Source = RecordedGet | RecordedPut;
export type Interval = Pick<RecordedCall, 'start' | 'end' | 'startMs' | 'endMs'>;

/** What one write may have left: a sibling or, if there is no `content`, the key's absence. */
export interface Version {
  readonly write: Write;
  readonly content: Content | undefined;
  /** Of the acknowledged writes that certainly replace this version, the first to end. */
  replacedBy: Write | undefined;
  /** The start of the first write that might replace this version. */
  threatenedAt: number;
}

export interface Sibling extends Version {
  readonly content: Content;
}

/** The states that a key may be in during an interval. Each has all of `certain`, and any others from `possible`. */
export interface States {
  readonly possible: readonly Sibling[];
  readonly certain: readonly Sibling[];
  /** Whether the state without any sibling is among them. */
  readonly mayBeAbsent: boolean;
  /** Some state is not known, so nothing can be ruled out. */
  readonly isOpaque: boolean;
}

/** Whether every state passes a test that one sibling is enough to pass, such as giving a row. */
export function always(states: States, passes: (sibling: Sibling) => boolean): boolean {
  return states.certain.some(passes) || (!states.mayBeAbsent && states.possible.every(passes));
}

export function isAcknowledged({ write }: Version): boolean {
  return write.outcome === 'acknowledged';
}

/** The bounds on when a write expires, each widened to allow for the rounding of clocks. */
export function expiryOf(
  write: Interval & Pick<Write, 'expiry'> & Pick<RecordedPut, 'ttlMs' | 'expiresAtMs' | 'mayExpire'>,
): Expiry {
  const { ttlMs, expiresAtMs, expiry, startMs = -Infinity, endMs = Infinity } = write;
  if (expiry) return expiry;
  if (write.mayExpire) return [-Infinity, Infinity];
  if (expiresAtMs !== undefined) return [expiresAtMs - 1, expiresAtMs + 1];
  return ttlMs ? [startMs + ttlMs - 1, endMs + ttlMs + 1] : [Infinity, Infinity];
}

function isSibling(version: Version): version is Sibling {
  return version.content !== undefined;
}

/** The timeline of each key in a bucket. */
export type Timelines = ReadonlyMap<Bytes, Timeline>;

/** All the writes to one key, and what follows from their order. */
export class Timeline {
  /** The versions in order of start. Writes that were not applied are only in `refused`. */
  readonly versions: readonly Version[];
  readonly siblings: readonly Sibling[];
  readonly refused: readonly Write[];
  readonly #bySignature = new Map<string, Sibling[]>();
  readonly #replacementTimes: Deadlines;
  /** The key's initial absence may last until this time. */
  readonly #firstAcknowledgedAt: number;

  constructor(writes: readonly Write[], sourceOf: (write: Write) => Source | undefined) {
    this.refused = writes.filter(({ outcome }) => outcome === 'not-applied');
    this.versions = writes
      .filter(({ outcome }) => outcome !== 'not-applied')
      .sort((one, other) => one.start - other.start)
      .map((write) => {
        const content = write.kind === 'put' ? contentOf(write) : undefined;
        return { write, content, replacedBy: undefined, threatenedAt: Infinity };
      });
    this.siblings = this.versions.filter(isSibling);
    for (const sibling of this.siblings) getOrAdd(this.#bySignature, sibling.content.signature, () => []).push(sibling);
    const acknowledged = this.versions.filter(isAcknowledged).map(({ write }) => write);
    this.#firstAcknowledgedAt = acknowledged.reduce((first, { end }) => Math.min(first, end), Infinity);
    this.#findReplacements(acknowledged, sourceOf);
    this.#findThreats(sourceOf);
    this.#replacementTimes = new Deadlines(this.versions.length);
    for (const [at, { replacedBy }] of this.versions.entries())
      this.#replacementTimes.extend(at, replacedBy?.end ?? Infinity);
  }

  /** The key's states during an interval. `except` leaves out a write's own effect, to give the states that it met. */
  during({ start, end, startMs = -Infinity, endMs = Infinity }: Interval, except?: Write): States {
    const begun = rank(this.versions, ({ write }) => write.start <= end);
    const possible: Sibling[] = [];
    let isUnwritten = this.#firstAcknowledgedAt >= start;
    for (const at of this.#replacementTimes.reaching(start, 0, begun)) {
      const version = this.versions[at]!;
      if (version.write === except) continue;
      const [earliest, latest] = expiryOf(version.write);
      if (isSibling(version) && startMs < latest) possible.push(version);
      if (!isSibling(version) || endMs > earliest) isUnwritten = true;
    }
    const certain = possible.filter(
      (one) =>
        isAcknowledged(one) && one.write.end < start && one.threatenedAt > end && !(endMs > expiryOf(one.write)[0]),
    );
    const isOpaque = possible.some(({ write }) => write.kind === 'put' && write.isOpaque);
    return { possible, certain, mayBeAbsent: isUnwritten && certain.length === 0, isOpaque };
  }

  /** The puts that wrote exactly this content, in order of start. */
  writersOf({ signature }: Content): readonly Sibling[] {
    return this.#bySignature.get(signature) ?? [];
  }

  /** The puts that a context certainly stands for. Where several wrote the same content, a get does not tell which. */
  knownTo(source: Source): Sibling[] {
    if (source.kind === 'put') {
      const first = rank(this.siblings, ({ write }) => write.start < source.start);
      const end = rank(this.siblings, ({ write }) => write.start <= source.start);
      return this.siblings.slice(first, end).filter(({ write }) => write === source);
    }
    return (source.siblings ?? []).flatMap((shown) => {
      const [first, second] = this.writersOf(contentOf(shown));
      return first && (!second || second.write.start > source.end) ? [first] : [];
    });
  }

  #findReplacements(acknowledged: readonly Write[], sourceOf: (write: Write) => Source | undefined): void {
    const overwrites: Reach[] = [];
    for (const write of acknowledged) {
      const source = sourceOf(write);
      if (!write.allowMult || (write.kind === 'delete' && !source)) overwrites.push({ write, upTo: write.start });
      else if (source) {
        for (const known of this.knownTo(source)) {
          if (known.write !== write) known.replacedBy = firstToEnd(known.replacedBy, write);
          // A get's context also stands for whatever is older than a sibling that it returned.
          if (source.kind === 'get') overwrites.push({ write, upTo: known.write.start });
        }
      }
    }
    const ofSibling = firstToEndBeyond(overwrites);
    const ofAbsence = firstToEndBeyond(acknowledged.map((write) => ({ write, upTo: write.start })));
    for (const version of this.versions) {
      const overwriter = (isSibling(version) ? ofSibling : ofAbsence)(version.write.end);
      version.replacedBy = firstToEnd(version.replacedBy, overwriter);
    }
  }

  #findThreats(sourceOf: (write: Write) => Source | undefined): void {
    const threats: Reach[] = [];
    for (const { write } of this.versions) {
      const source = sourceOf(write);
      if (write.allowMult !== true || (write.kind === 'delete' && !source)) threats.push({ write, upTo: write.end });
      else if (source) threats.push({ write, upTo: source.end });
    }
    threats.sort((one, other) => one.upTo - other.upTo);
    // The two earliest threats are kept, because a put is no threat to itself.
    let earliest: Write[] = [];
    for (const sibling of this.siblings.toReversed()) {
      while (threats.length > 0 && threats.at(-1)!.upTo >= sibling.write.start) {
        earliest = [...earliest, threats.pop()!.write].sort((one, other) => one.start - other.start).slice(0, 2);
      }
      sibling.threatenedAt = earliest.find((write) => write !== sibling.write)?.start ?? Infinity;
    }
  }
}

/** A write that replaces, or may replace, the versions from before `upTo`. */
interface Reach {
  readonly write: Write;
  readonly upTo: number;
}

function firstToEnd(one: Write | undefined, other: Write | undefined): Write | undefined {
  return !one || (other && other.end < one.end) ? other : one;
}

/** Gives, for a time, the first to end of the writes that reach beyond it. */
function firstToEndBeyond(reaches: Reach[]): (time: number) => Write | undefined {
  reaches.sort((one, other) => one.upTo - other.upTo);
  const firsts: (Write | undefined)[] = reaches.map(({ write }) => write);
  for (let at = firsts.length - 2; at >= 0; at--) firsts[at] = firstToEnd(firsts[at], firsts[at + 1]);
  return (time) => firsts[rank(reaches, ({ upTo }) => upTo <= time)];
}
