// Stored keys and values as JSON, with nothing lost. What JSON lacks is tagged, as filter/tagged.ts describes.
import { isUtf8 } from 'node:buffer';
import { tagged } from '../filter/tagged.js';
import { CONTENT_TYPES, decodeValue, isMessagePack } from '../object/value.js';
import type { Sibling } from '../ringdex.js';
import { asBuffer } from '../util/bytes.js';
import { unlessRefused } from '../util/errors.js';
import { printable } from './terminal.js';

/** A value as JSON text. Stored JSON is kept in this form, since parsing would round a number that does not fit a double. */
export class JsonText {
  constructor(
    readonly text: string,
    /** The value itself, if it was stored as plain text rather than as a document. */
    readonly plain?: string,
  ) {}

  /** The parsed value, or undefined if that might differ from the text or be too deeply nested to print. */
  exact(): unknown {
    try {
      const value: unknown = JSON.parse(this.text);
      const again = JSON.stringify(value);
      return again === this.text || !/[\d.]{16}|\de/i.test(this.text) ? value : undefined;
    } catch (error) {
      if (error instanceof RangeError) return undefined;
      throw error;
    }
  }
}

/** What is printed as one line or one row. Its members are JSON data or `JsonText`, or undefined to be left out. */
export type Fields = Readonly<Record<string, unknown>>;

/** One line of JSON Lines, which is safe to show on a terminal. */
export function jsonLine(fields: object): string {
  return printable(jsonOf(fields));
}

function jsonOf(fields: object): string {
  const members = Object.entries(fields).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${textOf(member)}`).join()}}`;
}

export function textOf(member: unknown): string {
  return member instanceof JsonText ? member.text : JSON.stringify(member);
}

export function decodedValue(value: unknown): JsonText {
  return new JsonText(JSON.stringify(tagged(value)));
}

/** Shows stored bytes as a document if they hold one, or else as text, or else in base64. */
export function storedValue(value: Uint8Array, contentType: string): JsonText {
  if (contentType === CONTENT_TYPES.buffer) return decodedValue(value);
  const isText = /^text\/(?!json)/i.test(contentType);
  const document = isText ? undefined : unlessRefused(() => decodeValue('msgpack', { value, contentType }));
  if (isMessagePack(contentType)) return decodedValue(document === undefined ? value : document);
  if (!isUtf8(value)) return decodedValue(value);
  const text = asBuffer(value).toString();
  // JSON has tabs and line breaks only between its tokens.
  return document === undefined
    ? new JsonText(JSON.stringify(text), text)
    : new JsonText(text.replace(/[\t\n\r][\t\n\r ]*/g, ''));
}

/** A key or a term: text if it is UTF-8, and otherwise tagged. */
export function nameOf(name: unknown): unknown {
  return name instanceof Uint8Array && isUtf8(name) ? asBuffer(name).toString() : tagged(name);
}

export type Described = Omit<Sibling<unknown, Uint8Array>, 'value'>;

/** What is stored beside a value. */
export function descriptionOf({ contentType, indexes, meta, lastModified, expiresAt }: Described): Fields {
  const entries = Object.entries(indexes) as [string, readonly unknown[]][];
  const terms = Object.fromEntries(entries.map(([index, all]) => [index, all.map(nameOf)]));
  return { contentType, indexes: terms, meta, lastModified, expiresAt };
}

/** An array of siblings, each with its value and its description. */
export function siblingsOf<One extends Described>(siblings: readonly One[], valueOf: (one: One) => JsonText): JsonText {
  return new JsonText(`[${siblings.map((one) => jsonOf({ value: valueOf(one), ...descriptionOf(one) })).join()}]`);
}
