const digits = (n) => String(n).padStart(4, '0');

/** What the scripts write. A child process cannot use the helpers of other tests, which import the test runner. */
export const items = Array.from({ length: 1050 }, (_, n) => ({
  key: `key-${digits(n)}`,
  value: `value-${digits(n)}`,
  indexes: { tag_bin: `term-${digits(n)}` },
}));
