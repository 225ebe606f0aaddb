// Finds the candidates of a `nearest` query on one vnode: the points within a circle that is likely to fill the chunk.
import type { Condition } from '../index/condition.js';
import { cellOf } from '../index/geo/cells.js';
import { distanceOf, distanceTerm, metersTo, type Nearest } from '../index/nearest.js';
import { circle } from '../index/place.js';
import { keyOf, termOf } from '../index/term.js';
import type { Candidates } from '../protocol/scan.js';
import { AFTER, isEmpty, overlap, type Span, startingWith } from '../util/bytes.js';
import { allEnded } from '../util/mutex.js';
import { BestRows } from './best-rows.js';
import type { ChunkReader } from './chunk-reader.js';

/** A circle that leaves the chunk short is followed by one that reaches this many times as far. */
const WIDENING = 3;
const READ_COUNT = 1024;

export async function nearestCandidates(reader: ChunkReader, nearest: Nearest): Promise<Candidates> {
  const { span } = reader.part;
  const { field, centre } = nearest;
  const condition = { index: field.name, field, span: startingWith('p'), regex: undefined, onlyTerm: undefined };
  const best = new BestRows<number>(reader.part, false);
  const readAll = async (cells: Span): Promise<void> => {
    for (let unread: Span | undefined = cells; unread; await reader.yieldIfBusy()) {
      const { rows, partitions, rest }: Candidates = await reader.entries(condition, unread, READ_COUNT);
      for (const [at, row] of rows.entries()) {
        const meters = metersTo(nearest, termOf(row));
        if (meters <= nearest.meters) best.offer(`${distanceTerm(meters)}\0${keyOf(row)}`, partitions[at]!);
      }
      unread = rest;
    }
  };
  const read: Span[] = [];
  const guess = Math.max(await guessRadius(reader, condition, nearest), distanceOf(span.gte) + 1);
  for (let radius = guess; ; radius *= WIDENING) {
    const spans = circle(Math.min(radius, nearest.meters), centre).spans.flatMap((cells) => without(cells, read));
    await allEnded(spans.map(readAll));
    read.push(...spans);
    const outside = radius < nearest.meters ? { gte: distanceTerm(radius) + AFTER, lt: span.lt } : undefined;
    if (outside && best.couldTake(outside)) continue;
    const { rows, payloads, rest } = best.finish(outside);
    return { rows, partitions: payloads, rest };
  }
}

/** The parts of a span that lie in none of the others. */
function without(span: Span, others: readonly Span[]): Span[] {
  const cut = (parts: readonly Span[], { gte, lt }: Span): Span[] =>
    parts
      .flatMap((part) => [overlap(part, { gte: '', lt: gte }), overlap(part, { gte: lt, lt: AFTER })])
      .filter((part) => !isEmpty(part));
  return others.reduce<Span[]>(cut, [span]);
}

/** Points whose cells sort next to the centre's are mostly near it. So a circle through some of them is seldom far too large. */
async function guessRadius(reader: ChunkReader, condition: Condition, nearest: Nearest): Promise<number> {
  const countMax = Math.min(reader.part.countMax, READ_COUNT);
  const [{ gte, lt }, middle] = [condition.span, `p${cellOf(nearest.centre)}`];
  const sides = await Promise.all([
    Promise.resolve(reader.entries(condition, { gte: middle, lt }, countMax, false)),
    Promise.resolve(reader.entries(condition, { gte, lt: middle }, countMax, true)),
  ]);
  if (sides.every(({ rest }) => !rest)) return Infinity;
  const distances = sides
    .flatMap(({ rows }) => rows.map((row) => metersTo(nearest, termOf(row))))
    .sort((a, b) => a - b);
  return distances[Math.floor((distances.length - 1) / 2)] ?? 0;
}
