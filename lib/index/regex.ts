import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { messageOf, RingdexError, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';

export type Matcher = (text: string) => boolean;

// Compiled patterns are cached, because every chunk of a scan asks for the same one.
const compiled = new LRUCache<string, Matcher>({ max: 32 });

/** An unanchored test in RE2 syntax, which runs in linear time whatever the pattern. */
export function compileRegex(pattern: string, subject = 'the regex'): Matcher {
  let matcher = compiled.get(pattern);
  if (matcher) return matcher;
  checkLimit('regexLengthMax', pattern.length, `the length of ${subject}`);
  try {
    const regex = RE2JS.compile(pattern);
    matcher = (text): boolean => regex.test(text);
  } catch (cause) {
    const message = `${subject} ${show(pattern)} is not valid RE2 syntax: ${messageOf(cause)}`;
    throw new RingdexError('INVALID_ARGUMENT', message, { cause });
  }

  compiled.set(pattern, matcher);
  return matcher;
}
