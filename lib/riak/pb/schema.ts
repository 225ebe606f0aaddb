// Typed encoding and decoding of Riak's Protocol Buffers messages, for the server and the client alike.
import protobuf from 'protobufjs/light.js';
import { type ByteString, fromBytes } from '../../util/bytes.js';
import { messageOf, RingdexError } from '../../util/errors.js';
import { HEADER_BYTES } from './frames.js';
import { CODES, type FieldSpec, MESSAGES } from './messages.js';

export { CODES, QUERY_TYPES, QUORUM_CODES } from './messages.js';

type Messages = typeof MESSAGES;
type Direction = 'in' | 'out';
type Value<Type, Way extends Direction> = Type extends keyof Messages
  ? Shape<Messages[Type], Way>
  : Type extends 'uint32'
    ? number
    : Type extends 'bool'
      ? boolean
      : Type extends 'string'
        ? ByteString
        : Way extends 'in'
          ? Buffer
          : Uint8Array;
type FieldValue<Spec, Way extends Direction> = Spec extends readonly [number, infer Type, ...infer Rule]
  ? Rule extends ['repeated']
    ? readonly Value<Type, Way>[]
    : Value<Type, Way>
  : never;
type Present<Fields, Way extends Direction> = {
  [Name in keyof Fields]: Fields[Name] extends readonly [number, string, Way extends 'in' ? string : 'required']
    ? Name
    : never;
}[keyof Fields];
type Shape<Fields, Way extends Direction> = {
  readonly [Name in Present<Fields, Way>]: FieldValue<Fields[Name], Way>;
} & { readonly [Name in Exclude<keyof Fields, Present<Fields, Way>>]?: FieldValue<Fields[Name], Way> };

/** A message that can fill a frame. */
export type MessageName = keyof typeof CODES;
/** In a received message, an absent field is undefined, or empty if repeated. Bytes are views of the frame. */
export type Decoded<Name extends keyof Messages> = Shape<Messages[Name], 'in'>;
/** In a message to send, an undefined field is left off the wire, while false, 0 and empty bytes are written. */
export type Encodable<Name extends keyof Messages> = Shape<Messages[Name], 'out'>;

const root = new protobuf.Root();
const codecs = new Map<string, protobuf.Type>();
for (const [name, specs] of Object.entries<Record<string, FieldSpec>>(MESSAGES)) {
  const fields = Object.entries(specs).map(([field, [id, type, rule]]) => [field, { id, type, rule }] as const);
  const codec = protobuf.Type.fromJSON(`Rpb${name}`, { edition: 'proto2', fields: withPrefixes(fields) });
  root.add(codec);
  codecs.set(name, codec);
}
root.resolveAll();
for (const codec of codecs.values()) forgetDefaults(codec);

/** The prefix keeps a generated constructor from shadowing a global such as `Error`. */
function withPrefixes(fields: (readonly [string, protobuf.IField])[]): Record<string, protobuf.IField> {
  return Object.fromEntries(
    fields.map(([name, field]) => [name, field.type in MESSAGES ? { ...field, type: `Rpb${field.type}` } : field]),
  );
}

/** protobufjs reads an absent field as zero, but Riak tells the two apart. */
function forgetDefaults(codec: protobuf.Type): void {
  const defaults = codec.ctor.prototype as Record<string, unknown>;
  for (const field of codec.fieldsArray) if (!field.repeated) defaults[field.name] = undefined;
}

/** Two bytes on the wire can become an object a hundred times their size, so fields are counted as they are read. */
class CountingReader extends protobuf.BufferReader {
  private fieldsRead = 0;
  private text: ByteString | undefined;

  constructor(
    body: Buffer,
    private readonly fieldsMax: number,
  ) {
    super(body);
    this.discardUnknown = true;
  }

  override tag(): number {
    if (++this.fieldsRead > this.fieldsMax) throw new Error(`it has more than ${this.fieldsMax} fields`);
    return super.tag();
  }

  /** A `string` field is read as a byte string, and all of them are cut from one copy of the body. */
  override string(): ByteString {
    const length = this.uint32();
    this.skip(length);
    return (this.text ??= fromBytes(this.buf)).slice(this.pos - length, this.pos);
  }
}

const NAMES = new Map<number, MessageName>(Object.entries(CODES).map(([name, code]) => [code, name as MessageName]));

export function nameOfCode(code: number): MessageName | undefined {
  return NAMES.get(code);
}

/** A whole frame: length, code and body. */
export function encodeFrame<Name extends MessageName>(name: Name, message: Encodable<Name>): Buffer {
  // The header is written as a placeholder, so that the body need not be copied behind it.
  const writer = protobuf.Writer.create().fixed32(0).uint32(CODES[name]);
  const frame = codecs.get(name)!.encode(message, writer).finish() as Buffer;
  frame.writeUInt32BE(frame.length - HEADER_BYTES, 0);
  return frame;
}

/** Throws `ENCODING` if the body is cut short, lacks a required field, or has more than `fieldsMax` at any depth. */
export function decodeBody<Name extends MessageName>(name: Name, body: Buffer, fieldsMax = Infinity): Decoded<Name> {
  try {
    return codecs.get(name)!.decode(new CountingReader(body, fieldsMax)) as unknown as Decoded<Name>;
  } catch (cause) {
    throw new RingdexError('ENCODING', `Cannot decode the ${name} message: ${messageOf(cause)}`, { cause });
  }
}
