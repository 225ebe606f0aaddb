// Adds numbers exactly and rounds once, so that a sum does not depend on the order in which vnodes met its terms.

/** The sum is `small + units / 2 ** bits + unbounded`. It is plain data. */
export interface Sum {
  /** Safe integers, which are most of what is added, for as long as their sum is one. */
  small: number;
  units: bigint;
  bits: number;
  /** The infinities and NaNs. */
  unbounded: number;
  count: number;
  bigints: number;
}

export function emptySum(): Sum {
  return { small: 0, units: 0n, bits: 0, unbounded: 0, count: 0, bigints: 0 };
}

export function addNumber(sum: Sum, number: number | bigint): void {
  sum.count += 1;
  if (typeof number === 'bigint') {
    sum.bigints += 1;
    addUnits(sum, number, 0);
  } else if (!Number.isFinite(number)) {
    sum.unbounded += number;
  } else if (Number.isSafeInteger(number) && Number.isSafeInteger(sum.small + number)) {
    sum.small += number;
  } else {
    // Scaling by a power of two is exact.
    let [scaled, bits] = [number, 0];
    for (; !Number.isInteger(scaled); bits += 64) scaled *= 2 ** 64;
    addUnits(sum, BigInt(scaled), bits);
  }
}

export function addSum(sum: Sum, other: Sum): void {
  addUnits(sum, other.units + (BigInt(other.small) << BigInt(other.bits)), other.bits);
  sum.unbounded += other.unbounded;
  sum.count += other.count;
  sum.bigints += other.bigints;
}

function addUnits(sum: Sum, units: bigint, bits: number): void {
  if (bits > sum.bits) Object.assign(sum, { units: sum.units << BigInt(bits - sum.bits), bits });
  sum.units += units << BigInt(sum.bits - bits);
}

/** The nearest number, or a bigint if every term was one. */
export function totalOf({ small, units, bits, unbounded, count, bigints }: Sum): number | bigint {
  if (unbounded !== 0) return unbounded;
  const exact = units + (BigInt(small) << BigInt(bits));
  if (count > 0 && bigints === count) return exact;
  // Parsing rounds correctly at any size, and a fraction of 2 ** bits has exactly `bits` decimal places.
  return Number(`${exact * 5n ** BigInt(bits)}e-${bits}`);
}
