// Carries across what a structured clone would drop: an error's fields, a field that throws when it is read, and the
// origins of the terms that a read returned.
import { deserialize, serialize } from 'node:v8';
import { isRecord } from '../api/check.js';
import { hasFailed, readFrom, setOrFail } from '../api/present.js';
import type { Content } from '../object/record.js';
import { invalidArgument, messageOf, RingdexError } from '../util/errors.js';
import { hiddenFieldOf } from '../util/hidden-fields.js';

export type PlainError = Pick<RingdexError, 'code' | 'message'> & { readonly cause: string | undefined };

/** Any other error is a bug in the owner, which the caller should hear of too. */
export function toPlain(error: unknown): PlainError {
  const known =
    error instanceof RingdexError
      ? error
      : new RingdexError('IO_ERROR', `the owner of the cluster failed: ${messageOf(error)}`);
  const { name: _, ...fields } = known;
  return { ...fields, message: known.message, cause: known.cause === undefined ? undefined : messageOf(known.cause) };
}

export function fromPlain({ code, message, cause, ...fields }: PlainError): RingdexError {
  return Object.assign(new RingdexError(code, message, { cause: cause && new Error(cause) }), fields);
}

/** The lists name objects within `data`, which a clone of the whole keeps. */
export interface Annotated {
  readonly data: unknown;
  readonly failures: [holder: object, field: string, error: PlainError][];
  readonly origins: [terms: object, source: Content][];
}

type Holder = Record<string, unknown>;

/** The fields of results that may throw, and those that lead to further results. No stored value is looked into. */
const FAILING = ['key', 'term', 'value', 'indexes'];
const NESTED = ['rows', 'siblings', 'metadata'];

export function annotate(data: unknown): Annotated {
  const annotated: Annotated = { data, failures: [], origins: [] };
  const visit = (part: unknown): void => {
    if (Array.isArray(part)) return part.forEach(visit);
    if (!isRecord(part)) return;
    for (const field of FAILING) {
      if (Object.hasOwn(part, field) && hasFailed(part, field))
        annotated.failures.push([part, field, errorIn(part, field)]);
    }
    for (const terms of !hasFailed(part, 'indexes') && isRecord(part.indexes) ? Object.values(part.indexes) : []) {
      const source = readFrom.get(terms as object);
      if (source) annotated.origins.push([terms as object, source]);
    }
    for (const field of NESTED) visit(part[field]);
  };
  visit(data);
  return annotated;
}

export function restore({ data, failures, origins }: Annotated): unknown {
  for (const [holder, field, error] of failures) {
    setOrFail(holder as Holder, field, () => {
      throw fromPlain(error);
    });
  }
  for (const [terms, source] of origins) readFrom.set(terms, source);
  return data;
}

function errorIn(holder: Holder, field: string): PlainError {
  try {
    return holder[field] as never;
  } catch (error) {
    return toPlain(error);
  }
}

/** Refuses an argument of which a clone would drop a part, such as the condition of a write. */
export function checkClonable(given: unknown, seen = new Set<unknown>()): void {
  if (!(isRecord(given) || Array.isArray(given)) || seen.has(given)) return;
  seen.add(given);
  const hidden = Array.isArray(given) ? undefined : hiddenFieldOf(given);
  if (hidden) throw invalidArgument(`an argument must be plain data, and this one has ${hidden}`);
  for (const part of Object.values(given)) checkClonable(part, seen);
}

/** Copies a call's arguments, so that the caller may change them afterwards, as it may with any handle. */
export function packArguments(args: readonly unknown[], options: unknown, check?: () => unknown): Uint8Array {
  const { origins } = annotate(isRecord(options) ? { indexes: options.indexes } : undefined);
  try {
    return serialize({ data: args, failures: [], origins } satisfies Annotated);
  } catch (cause) {
    check?.();
    throw new RingdexError('INVALID_ARGUMENT', `an argument must be plain data: ${messageOf(cause).slice(0, 200)}`, {
      cause,
    });
  }
}

export function unpackArguments(packed: Uint8Array): unknown[] {
  return restore(deserialize(packed) as Annotated) as unknown[];
}
