import fc from 'fast-check';

/** Short, and rich in the bytes that are escaped, so that prefixes and near misses are common. */
export const bytes = fc
  .array(fc.constantFrom(0, 1, 2, 127, 128, 255), { maxLength: 4 })
  .map((list) => Buffer.from(list));

const nearPowerOfTen = fc
  .tuple(
    fc.constantFrom(0, 1, 2, 15, 16, 24, 25, 26, 99, 100, 999, 1000, 8000),
    fc.bigInt(-1n, 1n),
    fc.constantFrom(1n, -1n),
  )
  .map(([power, offset, sign]) => sign * (10n ** BigInt(power) + offset));

export const integers = fc.oneof(fc.bigInt(-3n, 3n), nearPowerOfTen, fc.bigInt(-(2n ** 54n), 2n ** 54n), fc.bigInt());

export const compare = (a, b) => (Buffer.isBuffer(a) ? Buffer.compare(a, b) : Number(a > b) - Number(a < b));

export const check = (property: fc.IProperty<unknown>) => fc.assert(property, { seed: 1, numRuns: 1000 });
