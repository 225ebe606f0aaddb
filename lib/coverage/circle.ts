/** `length` points from `start` onwards, round the circle. */
export interface Arc {
  readonly start: number;
  readonly length: number;
}

/**
 * Cuts a circle of points into the fewest arcs, where an arc from point i may take in 1 to `reach[i]` points. Part of
 * an allowed arc must be allowed too.
 *
 * Once one cut is fixed, going as far as possible each time is best, and every solution has a cut within reach of any
 * given point. So trying those few cuts is exact. The search begins at `origin`, and a tie goes to the first found.
 */
export function cutCircle(reach: ArrayLike<number>, origin: number): Arc[] {
  const size = reach.length;
  if (size === 0) return [];
  const first = modulo(origin, size);
  let best: Arc[] | undefined;
  for (let cut = first; cut <= first + reach[first]!; cut++) {
    const arcs: Arc[] = [];
    for (let taken = 0; taken < size; ) {
      const start = (cut + taken) % size;
      const length = Math.min(reach[start]!, size - taken);
      arcs.push({ start, length });
      taken += length;
    }
    if (best === undefined || arcs.length < best.length) best = arcs;
  }
  return best!;
}

/** The points under an arc, in their order in `points`. */
export function pointsOf<Point>({ start, length }: Arc, points: readonly Point[]): Point[] {
  const wrapped = start + length - points.length;
  return wrapped > 0 ? [...points.slice(0, wrapped), ...points.slice(start)] : points.slice(start, start + length);
}

/** The remainder of a division, which unlike that of `%` is never negative. */
export function modulo(value: number, size: number): number {
  return ((value % size) + size) % size;
}
