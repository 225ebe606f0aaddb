// Riak matches a `term_regex` against a term's bytes, where the library's `termRegex` matches its text.
import { asBuffer, fromBytes } from '../../util/bytes.js';
import { messageOf } from '../../util/errors.js';
import { compileRegex } from '../../index/regex.js';
import type { Field } from './fields.js';
import { Refusal } from './refusal.js';
import type { IndexRow } from './types.js';

export interface TermFilter {
  /** For the library, whose vnodes then send only the rows that match. */
  readonly termRegex?: string;
  /** For the server, which must test each row of the range. */
  readonly accepts?: (row: IndexRow) => boolean;
}

/** Only `.*` in such a pattern can match beyond ASCII, so it finds the same terms in text as in bytes. */
const ASCII_ONLY = /^(?!.*(?:\(\?|[[:]\^))(?:\.\*|\\[bdsw]|\\[ -/:-@[-`{-~]|(?![.\\])[ -~])*$/;

export function termFilterOf(field: Field, bytes: Uint8Array | undefined): TermFilter {
  if (bytes === undefined || field.kind === '$bucket') return {};
  if (field.kind === 'int') throw new Refusal({ kind: 'regex_on_integer' });
  const pattern = fromBytes(bytes);
  try {
    const matches = compileRegex(pattern);
    if (ASCII_ONLY.test(pattern)) return { termRegex: pattern };
    return { accepts: ({ term }) => matches(fromBytes(term as Uint8Array)) };
  } catch (error) {
    throw new Refusal({ kind: 'bad_regex', regex: asBuffer(bytes).toString('utf8', 0, 256) }, messageOf(error));
  }
}
