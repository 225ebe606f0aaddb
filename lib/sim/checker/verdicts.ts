/** The answer to a question, or undefined where the checker cannot tell. */
export type Verdict = boolean | undefined;

export function all(verdicts: readonly Verdict[]): Verdict {
  return verdicts.includes(false) ? false : verdicts.includes(undefined) ? undefined : true;
}

export function not(verdict: Verdict): Verdict {
  return verdict === undefined ? undefined : !verdict;
}

export function any(verdicts: readonly Verdict[]): Verdict {
  return not(all(verdicts.map(not)));
}
