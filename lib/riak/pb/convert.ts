// Converts between Protocol Buffers messages and the service's contents, quorums and props.
import { invalid } from '../service/refusal.js';
import type { Content, Pair, RiakProps, RiakQuorum } from '../service/types.js';
import { QUORUM_CODES } from './messages.js';
import type { Decoded, Encodable } from './schema.js';

export const NO_BYTES = Buffer.alloc(0);

export function fromPbContent(content: Decoded<'Content'>): Content {
  const { value, contentType, charset, contentEncoding, usermeta, indexes } = content;
  const links = content.links.map(({ bucket = NO_BYTES, key = NO_BYTES, tag = NO_BYTES }) => ({ bucket, key, tag }));
  const pairOf = (pair: Decoded<'Pair'>): Pair => ({ key: pair.key, value: pair.value ?? NO_BYTES });
  return {
    value,
    contentType,
    charset,
    contentEncoding,
    links,
    meta: usermeta.map(pairOf),
    indexes: indexes.map(pairOf),
  };
}

export function toPbContent(content: Content): Encodable<'Content'> {
  const { value, contentType, charset, contentEncoding, links, meta, indexes } = content;
  return { value, contentType, charset, contentEncoding, links, usermeta: meta, indexes };
}

const WORDS = new Map<number, RiakQuorum>(
  Object.entries(QUORUM_CODES).map(([word, code]) => [code, word as RiakQuorum]),
);

export function decodeQuorum(code: number): RiakQuorum {
  return WORDS.get(code) ?? code;
}

function encodeQuorum(quorum: RiakQuorum): number {
  return typeof quorum === 'number' ? quorum : QUORUM_CODES[quorum];
}

type Props = Decoded<'Props'>;

const PLAIN = [
  'nVal',
  'allowMult',
  'lastWriteWins',
  'oldVclock',
  'youngVclock',
  'bigVclock',
  'smallVclock',
  'basicQuorum',
  'notfoundOk',
  'search',
  'consistent',
  'writeOnce',
  'hllPrecision',
] as const;
const QUORUMS = ['pr', 'r', 'w', 'pw', 'dw', 'rw'] as const;
const TEXTS = ['backend', 'searchIndex', 'datatype'] as const;
const FUNCTIONS = ['chashKeyfun', 'linkfun'] as const;
const HOOKS = ['precommit', 'postcommit'] as const;
/** In the order of the `repl` enum. */
const REPL_MODES: readonly unknown[] = [false, 'realtime', 'fullsync', true];

export function fromPbProps(props: Props): RiakProps {
  const read = <Field extends keyof Props>(
    fields: readonly Field[],
    convert: (value: NonNullable<Props[Field]>) => unknown,
  ): [string, unknown][] =>
    fields.flatMap((field) => (props[field] === undefined ? [] : [[jsonName(field), convert(props[field])]]));
  return Object.fromEntries([
    ...read(PLAIN, (value) => value),
    ...read(QUORUMS, decodeQuorum),
    ...read(TEXTS, (bytes) => bytes.toString()),
    ...read(FUNCTIONS, (named) => ({ mod: named.module.toString(), fun: named.function.toString() })),
    // The service refuses any hook, whatever it names.
    ...read(HOOKS, (hooks) => [...hooks]),
    ...read(['repl'], replMode),
  ]);
}

/** Riak reports `write_once` only for the default type, and always says that its lists of hooks are present. */
export function toPbProps(props: RiakProps, type: Buffer | undefined): Encodable<'Props'> {
  const write = (fields: readonly string[], convert: (value: never) => unknown): [string, unknown][] =>
    fields.flatMap((field) => (jsonName(field) in props ? [[field, convert(props[jsonName(field)] as never)]] : []));
  return {
    hasPrecommit: true,
    hasPostcommit: true,
    writeOnce: type === undefined || type.toString() === 'default' ? false : undefined,
    ...Object.fromEntries([
      ...write(PLAIN, (value) => value),
      ...write(QUORUMS, encodeQuorum),
      ...write(FUNCTIONS, ({ mod, fun }: { mod: string; fun: string }) => ({
        module: Buffer.from(mod),
        function: Buffer.from(fun),
      })),
      ...write(['repl'], (mode) => (REPL_MODES.includes(mode) ? REPL_MODES.indexOf(mode) : undefined)),
    ]),
  };
}

function replMode(code: number): unknown {
  if (code >= REPL_MODES.length) throw invalid(`repl must be from 0 to ${REPL_MODES.length - 1}, not ${code}`);
  return REPL_MODES[code];
}

function jsonName(field: string): string {
  return field.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}
