/** Errors that are answers, not failures. */
export const VERDICTS: ReadonlySet<string | undefined> = new Set([
  undefined,
  'CONDITION_FAILED',
  'CONFLICT',
  'INVALID_INDEX',
  'LIMIT_EXCEEDED',
]);
