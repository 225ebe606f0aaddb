import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Mutant, mutantsIn } from './rules.js';

/** Source text by path. */
export type Sources = ReadonlyMap<string, string>;

const AREAS = 'index object vnode node metadata rpc kv query jobs indexing replication cluster runtime util'.split(' ');
/** The last two are read only because a kept mutant may have moved there. Rules draw from the others. */
const DRAWN_AREAS = AREAS.slice(0, -2);

/** Particular bugs: a name, a pattern that matches one expression, and what replaces it. */
const NAMED: readonly (readonly [string, RegExp, string])[] = [
  ['a retried job ignores its mark', /\w+\.jobs\.includes\(\w+\)(?= :)/g, 'false'],
  ['a unique rival with an unsettled write is not rewritten', /(?<=\? [\w.]*isUncertain\(.*\) : )!\w+/g, 'false'],
  ['a cached index is served across a gap', /left === 0 \? true : undefined/g, 'false'],
  [
    'a lookup with over 64 keys gives no rows',
    /(?<=if \(\w+\) return )new \w+\(.*partitions: undefined, span \}\)/g,
    'undefined',
  ],
  ['an update drops the TTL', /(?<=\w+ && ttlMs === undefined \? )expiresAt/g, '0'],
  [
    'retiring forgets a copy that was written meanwhile',
    /\w+\.writtenAt > \w+(?= \|\| !\w+\(.*\)\) return;)/g,
    'false',
  ],
  ["a filter's rebuild misses concurrent writes", /(?<=\?\.add\(\w+\);\s+)\w+\?\.add\(\w+\)/g, 'undefined'],
];

export function readSources(root: string): Sources {
  const files = AREAS.flatMap((area) => readdirSync(join(root, 'lib', area)).map((name) => `lib/${area}/${name}`));
  return new Map(
    files.filter((file) => file.endsWith('.ts')).map((file) => [file, readFileSync(join(root, file), 'utf8')]),
  );
}

export function namedMutants(sources: Sources): Mutant[] {
  return NAMED.map(([rule, pattern, template]) => {
    const found = [...sources].flatMap(([file, source]) =>
      [...source.matchAll(pattern)].map(({ index: start, 0: text, 1: group = '' }) => ({
        file,
        start,
        end: start + text.length,
        rule,
        replacement: template.replace('$1', group),
      })),
    );
    if (found.length !== 1) throw new Error(`the pattern for "${rule}" matches ${found.length} times, not once`);
    return found[0]!;
  });
}

/** Draws from each area in turn. All mutants share one build, so none may overlap another or one of `taken`. */
export function sampleMutants(sources: Sources, count: number, seed: number, taken: readonly Mutant[]): Mutant[] {
  const all = [...sources].flatMap(([file, source]) => mutantsIn(file, source));
  // The rank depends on the code and not its place, so that an edit elsewhere leaves most of a sample as it was.
  const ranked = all
    .map((mutant) => {
      const code = sources.get(mutant.file)!.slice(mutant.start, mutant.end);
      return {
        mutant,
        rank: createHash('sha256').update(`${seed} ${code} ${mutant.replacement}`).digest().readUInt32BE(),
      };
    })
    .sort((a, b) => a.rank - b.rank)
    .map(({ mutant }) => mutant);
  const queues = DRAWN_AREAS.map((area) => ranked.filter(({ file }) => file.startsWith(`lib/${area}/`)));
  const chosen: Mutant[] = [];
  for (let turn = 0; chosen.length < count && queues.some((queue) => queue.length > 0); turn++) {
    const next = queues[turn % queues.length]!.shift();
    if (!next) continue;
    if (![...taken, ...chosen].some((other) => overlap(next, other))) chosen.push(next);
  }
  return chosen;
}

export function overlap(one: Mutant, other: Mutant): boolean {
  return one.file === other.file && one.start < other.end && other.start < one.end;
}

/** The mutant's line, with the change marked. */
export function lineOf(sources: Sources, { file, start, end, replacement }: Mutant): string {
  const source = sources.get(file)!;
  const before = source.slice(source.lastIndexOf('\n', start) + 1, start);
  const after = source.slice(end, source.indexOf('\n', end));
  return `${before}«${source.slice(start, end)} => ${replacement}»${after}`.trim().replace(/\s+/g, ' ');
}

/** The mutant's place, its rule, and its line. */
export function describe(sources: Sources, mutant: Mutant): string {
  const { file, start, rule } = mutant;
  return `${file}:${sources.get(file)!.slice(0, start).split('\n').length}, ${rule}: ${lineOf(sources, mutant)}`;
}
