/** The kinds of real I/O that an application may wait for, by the start of Node's names for them. */
const KINDS: readonly (readonly [pattern: RegExp, words: string])[] = [
  [/^(FSReq|FileHandle|CloseReq)/, 'a file'],
  [/^(TCP|UDP|Connect|GetAddrInfo|GetNameInfo|Query)/, 'the network'],
  [/^Process/, 'a child process'],
  [/^MessagePort/, 'a worker thread'],
  [
    /^(Timeout|Immediate)/,
    'a timer function that was saved before the run began, as by promisify(setTimeout) at the top of a file',
  ],
];

/** Returns a function that says, in words, which kinds of real I/O have begun since this call and are still under way. */
export function watchRealWaits(): () => string[] {
  const before = process.getActiveResourcesInfo();
  return () => {
    const now = process.getActiveResourcesInfo();
    const countIn = (names: readonly string[], pattern: RegExp): number =>
      names.filter((name) => pattern.test(name)).length;
    return KINDS.filter(([pattern]) => countIn(now, pattern) > countIn(before, pattern)).map(([, words]) => words);
  };
}
