import type { BucketObject, Sibling } from '../ringdex.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import { EXIT } from './arguments.js';
import type { OutputFlags } from './inspect-commands.js';
import { interruptible } from './signals.js';
import { withStore } from './store.js';
import { complain, printable, writeLines } from './terminal.js';
import { descriptionOf, type Fields, jsonLine, type JsonText, nameOf, siblingsOf, storedValue } from './values.js';

export interface GetFlags extends OutputFlags {
  readonly type: string;
  readonly base64?: boolean;
  readonly raw?: boolean;
}

type Stored = Sibling<Uint8Array, Uint8Array>;

/** Resolves to the exit status. */
export async function runGet(dir: string, bucket: string, key: string, flags: GetFlags): Promise<number> {
  const { type, base64, raw, json } = flags;
  if (raw && process.stdout.isTTY)
    throw invalidArgument('--raw could send control codes to the terminal: redirect it to a file or a pipe');
  const name = base64 ? fromBase64(key) : key;
  const object = await interruptible((signal) =>
    withStore(dir, flags, (store) =>
      store.bucket(bucket, { type, encoding: 'buffer', binary: true }).get(name, { signal }),
    ),
  );
  if (!object) {
    complain(`bucket ${show(bucket)} has no key ${show(key)}`);
    return EXIT.missing;
  }
  const { siblings } = object;
  const conflict = `key ${show(key)} has ${siblings.length} siblings`;
  if (json) await writeLines([jsonLine(wholeObject(object))]);
  else if (!raw) {
    if (siblings.length > 1) complain(`${conflict}, shown oldest first`);
    await writeLines(siblings.flatMap((sibling) => linesOf(valueOf(sibling))));
  } else if (siblings.length === 1) process.stdout.write(object.value);
  else throw new RingdexError('CONFLICT', `${conflict}, and --raw writes one value: use --json`);
  return 0;
}

function fromBase64(text: string): Uint8Array {
  const bytes = Buffer.from(text, 'base64');
  if (bytes.toString('base64') === text) return bytes;
  throw invalidArgument(`with --base64, the key must be padded base64, not ${show(text)}`);
}

function valueOf({ value, contentType }: Stored): JsonText {
  return storedValue(value, contentType);
}

function wholeObject(object: BucketObject<Uint8Array, Uint8Array>): Fields {
  const { key, siblings, generation, context } = object;
  const contents =
    siblings.length === 1
      ? { value: valueOf(siblings[0]!), ...descriptionOf(siblings[0]!) }
      : { siblings: siblingsOf(siblings, valueOf) };
  return { key: nameOf(key), ...contents, generation, context };
}

/** Plain text keeps its lines, and a document is indented. */
function linesOf(value: JsonText): string[] {
  const exact = value.exact();
  const text = value.plain?.replace(/\n$/, '') ?? (exact === undefined ? value.text : JSON.stringify(exact, null, 2));
  return text.split('\n').map(printable);
}
