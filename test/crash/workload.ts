// Shared by the writer and the test that kills it. Each key goes through versions 1, 2, 3... one write at a time.

export const keys = Array.from({ length: 48 }, (_, n) => `k${n}`);

/** What a key holds at a version: nothing at first, and nothing after every fifth write, which is a delete. */
export function objectAt(key, version) {
  if (version % 5 === 0) return undefined;
  return {
    value: { version, padding: key.repeat(100) },
    indexes: { version_int: [version], tag_bin: [`${key}@${version}`, `parity${version % 2}`] },
  };
}
