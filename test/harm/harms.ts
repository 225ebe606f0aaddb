// The ways in which one node's files are harmed.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { COPIED_ROUNDS, copyFiles, earlier } from './history.js';
import { NODES } from './model.js';

const BLOCK_BYTES = 32_768;

const KINDS = {
  log: /^\d+\.log$/,
  table: /\.ldb$/,
  manifest: /^MANIFEST-/,
  CURRENT: /^CURRENT$/,
  metadata: /^ringdex\.metadata$/,
  filter: /^ringdex\.filter$/,
};

function filesOf(dir, kind) {
  const names = readdirSync(dir).filter((name) => KINDS[kind].test(name));
  return names.sort().map((name) => join(dir, name));
}

/** Headers and footers are a small part of a file, and so get more than their share of the harm. */
function offsetIn({ length }, rng) {
  const near = rng.below(Math.min(length, 64));
  return rng.pick([near, length - 1 - near, rng.below(length), rng.below(length)]);
}

/** Makes a harm of a function that changes a file's bytes, and returns the new bytes and what it did. */
const rewriting =
  (change) =>
  ({ file, rng }) => {
    const before = readFileSync(file);
    if (before.length === 0) return undefined;
    const [after, detail] = change(Buffer.from(before), rng);
    if (after.equals(before)) return undefined;
    writeFileSync(file, after);
    return `${detail}, of ${before.length} bytes`;
  };

/** Makes a harm of a function that lists the files that might take the place of one. */
const replacing = (candidates) => (scene) => {
  const bytes = readFileSync(scene.file);
  const others = candidates(scene).filter((other) => !readFileSync(other).equals(bytes));
  if (others.length === 0) return undefined;
  const other = scene.rng.pick(others);
  copyFileSync(other, scene.file);
  return `by ${other}`;
};

const FILE_HARMS = {
  cut: rewriting((bytes, rng) => {
    const length = offsetIn(bytes, rng);
    return [bytes.subarray(0, length), `to ${length}`];
  }),
  emptied: rewriting(() => [Buffer.alloc(0), 'all']),
  zeroed: rewriting((bytes, rng) => {
    const span = rng.pick([512, 4096, BLOCK_BYTES, bytes.length]);
    const from = Math.floor(offsetIn(bytes, rng) / span) * span;
    return [bytes.fill(0, from, Math.min(bytes.length, from + span)), `${span} from ${from}`];
  }),
  flipped: rewriting((bytes, rng) => {
    const [at, bit] = [offsetIn(bytes, rng), rng.below(8)];
    bytes[at] ^= 1 << bit;
    return [bytes, `bit ${bit} at ${at}`];
  }),
  deleted({ file }) {
    rmSync(file);
    return 'whole';
  },
  'rolled back': replacing(({ old, kind }) => filesOf(old, kind)),
  "replaced by another node's": replacing(({ other, kind }) => filesOf(other, kind)),
};

/** Makes a harm that copies some kinds of file from another directory, under their own names. */
const overlaying = (source, kinds) => (scene) => {
  const files = kinds.flatMap((kind) => filesOf(scene[source], kind));
  for (const file of files) copyFileSync(file, join(scene.store, basename(file)));
  return `from ${scene[source]}`;
};

const substituting = (source) => (scene) => {
  rmSync(scene.store, { recursive: true });
  copyFiles(scene[source], scene.store);
  return `by ${scene[source]}`;
};

const STORE_HARMS = {
  'directory deleted'({ store }) {
    rmSync(store, { recursive: true });
    return 'whole';
  },
  'directory rolled back': substituting('old'),
  "directory replaced by another node's": substituting('other'),
  'old files copied over new': overlaying('old', Object.keys(KINDS)),
  'old logs copied over new': overlaying('old', ['log']),
  "another node's tables copied in": overlaying('other', ['table']),
  'old manifest and CURRENT copied over new': overlaying('old', ['manifest', 'CURRENT']),
  'old files but for the logs copied over new': overlaying('old', ['manifest', 'CURRENT', 'table']),
  "another node's files copied in": overlaying('other', Object.keys(KINDS)),
  "another node's logs copied in": overlaying('other', ['log']),
  "another node's log added as the newest"({ store, other }) {
    const log = filesOf(other, 'log').at(-1);
    copyFileSync(log, join(store, '009999.log'));
    return log;
  },
  'two tables swapped'({ store, rng }) {
    const tables = filesOf(store, 'table');
    if (tables.length < 2) return undefined;
    const [one] = tables.splice(rng.below(tables.length), 1);
    const other = rng.pick(tables);
    const bytes = readFileSync(one);
    copyFileSync(other, one);
    writeFileSync(other, bytes);
    return `${basename(one)} and ${basename(other)}`;
  },
};

function onFileOf(kind, harm) {
  return (scene) => {
    const files = filesOf(scene.store, kind);
    if (files.length === 0) return undefined;
    const file = scene.rng.pick(files);
    const detail = harm({ ...scene, file, kind });
    return detail && `${basename(file)}, ${detail}`;
  };
}

const fileHarms = (kinds) =>
  kinds.flatMap((kind) =>
    Object.entries(FILE_HARMS).map(([name, harm]) => ({ name: `${kind} ${name}`, apply: onFileOf(kind, harm) })),
  );

/** Each returns what it did, or undefined if the store has no file that it could change. The files with data count twice. */
const HARMS = [
  ...fileHarms(Object.keys(KINDS)),
  ...Object.entries(STORE_HARMS).map(([name, apply]) => ({ name, apply })),
  ...fileHarms(['log', 'table', 'manifest']),
];

/** Harms one node of the cluster in `dir`, a copy of the one in `base`. If the harm whose turn it is does not apply, another is drawn. */
export function harmOneNode(dir, base, turn, rng) {
  const node = rng.pick(NODES);
  const scene = {
    rng,
    store: join(dir, node),
    old: earlier(base, rng.pick(COPIED_ROUNDS), node),
    other: join(base, 'cluster', rng.pick(NODES.filter((name) => name !== node))),
  };
  for (; ; turn = rng.below(HARMS.length)) {
    const { name, apply } = HARMS[turn % HARMS.length];
    const detail = apply(scene);
    if (detail) return { node, harm: name, detail };
  }
}
