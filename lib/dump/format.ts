// The lines of a dump, and the check of their shape. docs/reference/dump.md describes them for users.
import { isUtf8 } from 'node:buffer';
import { isRecord, parseName } from '../api/check.js';
import type { IndexDeclaration } from '../index/declaration.js';
import type { BucketProps } from '../metadata/types.js';
import { type BucketId, bucketId, splitBucketId } from '../object/address.js';
import { type ByteString, fromBytes, fromText, isAscii, toBytes, toText } from '../util/bytes.js';
import { RingdexError, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';

/** It goes up with any change that an older release would misread. */
export const DUMP_VERSION = 1;

/** Bytes are written as text if they are UTF-8. */
export type Bytes = string | { readonly base64: string };
type Pairs = readonly (readonly [name: string, value: string])[];

export interface HeaderLine {
  readonly kind: 'ringdex-dump';
  readonly version: number;
  readonly ringSize: number;
  readonly nodes: readonly string[];
  /** It is above every object's generation. The store relies on that, so the restored cluster counts on from here. */
  readonly nextSeqNo: number;
}

export interface TypeLine {
  readonly kind: 'type';
  readonly type: string;
  readonly props: Partial<BucketProps>;
}

export interface InBucket {
  readonly type: string;
  readonly bucket: Bytes;
}

export interface BucketLine extends InBucket {
  readonly kind: 'bucket';
  readonly props: Partial<BucketProps>;
}

export interface IndexLine extends InBucket, Omit<IndexDeclaration, 'field' | 'path' | 'fields'> {
  readonly kind: 'index';
  readonly path?: string | undefined;
  readonly keys?: readonly (readonly [path: string, direction: 1 | -1])[] | undefined;
  readonly include?: readonly string[] | undefined;
  readonly where?: Readonly<Record<string, unknown>> | undefined;
  readonly caseless?: boolean | undefined;
}

export interface JobLine extends InBucket {
  readonly kind: 'job';
  readonly id: number;
  readonly job: 'updateWhere' | 'deleteWhere';
  /** It is null if the job had a function. */
  readonly task: object | null;
  readonly recordsPerSecond?: number | undefined;
  readonly cursor: Bytes | null;
  readonly matched: number;
  readonly changed: number;
  readonly failed: number;
  readonly failedKeys: readonly string[];
  readonly firstFailure: { readonly code: string; readonly message: string } | null;
}

export const ORIGIN_NAMES = ['given', 'derived', 'yielded', 'unknown'] as const;
export type DumpedEntry = readonly [index: string, term: unknown, origin: (typeof ORIGIN_NAMES)[number]];

/** It has exactly one of `value`, `text` and `base64`. */
export interface DumpedSibling {
  readonly value?: unknown;
  readonly text?: string;
  readonly base64?: string;
  readonly contentType: string;
  readonly lastModified: number;
  readonly expiresAt?: number | undefined;
  readonly meta?: Pairs | undefined;
  readonly attributes?: Pairs | undefined;
  readonly entries?: readonly DumpedEntry[] | undefined;
}

export interface ObjectLine extends InBucket {
  readonly kind: 'object';
  readonly key: Bytes;
  readonly generation: number;
  readonly siblings: readonly DumpedSibling[];
  /** The unfinished jobs that have changed the object already. */
  readonly jobs?: readonly number[] | undefined;
}

export interface EndLine {
  readonly kind: 'end';
  /** How many lines came before it. */
  readonly lines: number;
}

export type SettingLine = TypeLine | BucketLine | IndexLine | JobLine;
export type Line = HeaderLine | SettingLine | ObjectLine | EndLine;
export type Numbered<One extends Line> = { readonly number: number; readonly line: One };

export function dumpBytes(bytes: ByteString): Bytes {
  if (isAscii(bytes)) return bytes;
  const buffer = toBytes(bytes);
  return isUtf8(buffer) ? buffer.toString() : { base64: buffer.toString('base64') };
}

export function restoreBytes(bytes: Bytes): ByteString {
  return typeof bytes === 'string' ? fromText(bytes) : fromBytes(Buffer.from(bytes.base64, 'base64'));
}

export function dumpBucket(id: BucketId): InBucket {
  const { type, name } = splitBucketId(id);
  return { type: toText(type), bucket: dumpBytes(name) };
}

export function restoreBucket({ type, bucket }: InBucket): BucketId {
  const name = restoreBytes(bucket);
  if (name === '') throw damaged('a bucket name must not be empty');
  checkLimit('nameBytesMax', name.length, 'the size of a bucket name');
  return bucketId(parseName(type, 'a bucket type'), name);
}

/** Names a bucket for a message. */
export function describeBucket({ type, bucket }: InBucket): string {
  return `bucket ${show(toText(restoreBytes(bucket)))}${type === 'default' ? '' : ` of type ${show(type)}`}`;
}

export function damaged(problem: string): RingdexError {
  return new RingdexError('CORRUPT', problem);
}

/** Adds the line's number to a refusal. Bad input in a dump is damage, and not a wrong argument of the caller's. */
export function atLine(number: number, error: unknown): unknown {
  if (!(error instanceof RingdexError)) return error;
  const code = error.code === 'INVALID_ARGUMENT' ? 'CORRUPT' : error.code;
  return new RingdexError(code, `line ${number} of the dump: ${error.message}`, { cause: error });
}

/** Runs the work for one line, and gives its refusal that line's number. */
export function forLine<Result>(number: number, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw atLine(number, error);
  }
}

type Test = (value: unknown) => boolean;
type Shape = Readonly<Record<string, Test>>;

const string: Test = (value) => typeof value === 'string';
const text: Test = (value) => typeof value === 'string' && value.isWellFormed();
const base64: Test = (value) => typeof value === 'string' && Buffer.from(value, 'base64').toString('base64') === value;
const boolean: Test = (value) => typeof value === 'boolean';
const count: Test = (value) => Number.isSafeInteger(value) && (value as number) >= 0;
const anything: Test = () => true;
const optional =
  (test: Test): Test =>
  (value) =>
    value === undefined || test(value);
const orNull =
  (test: Test): Test =>
  (value) =>
    value === null || test(value);
const oneOf =
  (...values: unknown[]): Test =>
  (value) =>
    values.includes(value);
const listOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);
const tuple =
  (...tests: Test[]): Test =>
  (value) =>
    Array.isArray(value) && value.length === tests.length && tests.every((test, at) => test(value[at]));
const shaped =
  (shape: Shape): Test =>
  (value) =>
    isRecord(value) && misfitOf(value, shape) === undefined;
const inBase64 = shaped({ base64 });

export const isBytes = (value: unknown): value is Bytes => text(value) || inBase64(value);

const IN_BUCKET: Shape = { kind: text, type: text, bucket: isBytes };
const SIBLING: Shape = {
  value: anything,
  text: optional(text),
  base64: optional(base64),
  contentType: string,
  lastModified: Number.isFinite,
  expiresAt: optional(count),
  meta: optional(listOf(tuple(string, string))),
  attributes: optional(listOf(tuple(string, string))),
  entries: optional(listOf(tuple(text, anything, oneOf(...ORIGIN_NAMES)))),
};
const SHAPES: Readonly<Record<Line['kind'], Shape>> = {
  'ringdex-dump': { kind: text, version: oneOf(DUMP_VERSION), ringSize: count, nodes: listOf(text), nextSeqNo: count },
  type: { kind: text, type: text, props: isRecord },
  bucket: { ...IN_BUCKET, props: isRecord },
  index: {
    ...IN_BUCKET,
    name: text,
    path: optional(string),
    keys: optional(listOf(tuple(string, oneOf(1, -1)))),
    include: optional(listOf(string)),
    where: optional(isRecord),
    caseless: optional(boolean),
    lookup: boolean,
    unique: boolean,
    resident: boolean,
    state: oneOf('building', 'ready', 'failed', 'dropping'),
    failure: optional(string),
    derivedBy: optional(text),
    hasMarks: optional(boolean),
    isRebuild: optional(boolean),
    isUndone: optional(boolean),
    ownsUnknown: optional(boolean),
  },
  job: {
    ...IN_BUCKET,
    id: count,
    job: oneOf('updateWhere', 'deleteWhere'),
    task: orNull((task) => isRecord(task) && isRecord(task.selection) && Array.isArray(task.declared)),
    recordsPerSecond: optional(Number.isFinite),
    cursor: orNull(isBytes),
    matched: count,
    changed: count,
    failed: count,
    failedKeys: listOf(string),
    firstFailure: orNull(shaped({ code: text, message: string })),
  },
  object: { ...IN_BUCKET, key: isBytes, generation: count, siblings: listOf(isRecord), jobs: optional(listOf(count)) },
  end: { kind: text, lines: count },
};

/** Says what is wrong with the first field that does not fit. */
function misfitOf(value: Readonly<Record<string, unknown>>, shape: Shape): string | undefined {
  for (const name in value) if (!Object.hasOwn(shape, name)) return `the field ${show(name)} is unknown`;
  for (const name in shape) {
    if (!shape[name]!(value[name])) return `the field ${name} is ${name in value ? 'malformed' : 'missing'}`;
  }
  return undefined;
}

export function checkLine(value: Readonly<Record<string, unknown>>): Line {
  const { kind } = value;
  if (typeof kind !== 'string' || !Object.hasOwn(SHAPES, kind)) throw damaged(`its kind, ${show(kind)}, is unknown`);
  const misfit = misfitOf(value, SHAPES[kind as Line['kind']]);
  if (misfit) throw damaged(misfit);
  for (const sibling of kind === 'object' ? (value.siblings as Record<string, unknown>[]) : []) {
    const forms = ['value', 'text', 'base64'].filter((name) => name in sibling);
    const problem = forms.length === 1 ? misfitOf(sibling, SIBLING) : 'there must be one of value, text and base64';
    if (problem) throw damaged(`in a sibling, ${problem}`);
  }
  return value as unknown as Line;
}
