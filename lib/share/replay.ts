// A function cannot cross to the owner, and the owner must not wait for a client while it holds a key's lock. So the owner
// runs a stand-in that knows some of the function's answers. For any other value the write fails with nothing stored, the
// client works the answer out, and the call is made again. It succeeds once the stored value has stayed the same in between.
import { isDeepStrictEqual } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import type { BucketOptions } from '../api/bucket-types.js';
import { callIndexes, parseEntries } from '../index/entries.js';
import { callChange } from '../object/update.js';
import { asEncoded, decodeValue, encodeValue, type Encoding } from '../object/value.js';
import { fromPlain, toPlain } from './cloning.js';
import type { Answer, Question } from './messages.js';

/** The owner's side of one call. */
export class StandIns {
  /** What the call lacked, if anything. */
  question: Question | undefined;

  constructor(private readonly answers: readonly Answer[] = []) {}

  of(of: Question['of']): (input: unknown) => unknown {
    return (input) => {
      // The answers are clones. Under jest, those have other prototypes than the objects that this code makes.
      const clone = this.answers.length > 0 ? cloneOf(input) : undefined;
      const answer = this.answers.find((one) => one.of === of && isDeepStrictEqual(one.input, clone));
      if (answer && 'output' in answer) return answer.output;
      if (answer) throw fromPlain(answer.error);
      this.question ??= { of, input };
      throw new Error("the caller's function has yet to see this value");
    };
  }
}

/** The caller's functions, for one call. */
export interface Functions {
  readonly encoding: Encoding;
  readonly indexes: BucketOptions['indexes'];
  readonly change?: ((value: unknown) => unknown) | undefined;
}

/** Runs one of the caller's functions. It is given `own`, which it may change, in place of the question's input. */
export function answerTo(
  question: Question,
  { encoding, indexes, change }: Functions,
  own: unknown = cloneOf(question.input),
): Answer {
  if (question.of === 'change') return { ...question, output: asStored(encoding, callChange(change!, own)) };
  try {
    const output = callIndexes(indexes, own);
    parseEntries(undefined, output);
    return { ...question, output: cloneOf(output) };
  } catch (error) {
    // A write may go on although the function cannot read an older value.
    return { ...question, error: toPlain(error) };
  }
}

/** A value as it would be read back. It throws as a put of the value would. */
export function asStored(encoding: Encoding, value: unknown): unknown {
  return decodeValue(encoding, asEncoded(encoding, encodeValue(encoding, value)));
}

function cloneOf(data: unknown): unknown {
  return deserialize(serialize(data));
}
