// The mutants in kept.jsonl are planted again by every run, so that one version of the code can be compared with another.
// Each is found by its likeness to a line of today's code, and so outlives renames and moves.
import { readFileSync, writeFileSync } from 'node:fs';
import { lineOf, overlap, type Sources } from './choose.js';
import { type Mutant, mutantsIn } from './rules.js';

export interface Kept {
  readonly file: string;
  readonly rule: string;
  /** The line as it is printed, with the change between « and ». */
  readonly line: string;
  /**
   * Why no run could fail for it: every call still ends as the docs say. A model read the code and gave this label. A
   * mutant that changes more than the work done for a result is not harmless, even if that is only a message or a status.
   */
  readonly harmless?: string | undefined;
}

const FILE = new URL('kept.jsonl', import.meta.url);
/** Below this likeness, from 0 to 1, a mutant's code counts as gone. */
const LIKENESS_MIN = 0.6;

export function readKept(): Kept[] {
  const lines = readFileSync(FILE, 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line) as Kept);
}

export function writeKept(kept: readonly Kept[]): void {
  writeFileSync(FILE, kept.map((one) => `${JSON.stringify(one)}\n`).join(''));
}

/** Finds each kept mutant in the sources, and throws if one has gone. All share one build, so none may overlap another. */
export function findKept(sources: Sources, kept: readonly Kept[], taken: readonly Mutant[]): Mutant[] {
  const all = [...sources].flatMap(([file, source]) => mutantsIn(file, source));
  const candidates = all.map((mutant) => ({ mutant, words: wordsOf(lineOf(sources, mutant)) }));
  const found: Mutant[] = [];
  for (const { file, rule, line } of kept) {
    const words = wordsOf(line);
    const [best] = candidates
      .filter(({ mutant }) => mutant.rule === rule && ![...taken, ...found].some((other) => overlap(mutant, other)))
      .map((one) => ({ ...one, score: likeness(words, one.words) + (one.mutant.file === file ? 0.05 : 0) }))
      .sort((a, b) => b.score - a.score);
    if (!best || best.score < LIKENESS_MIN)
      throw new Error(`this mutant has gone, so edit kept.jsonl: ${file}: ${line}`);
    found.push(best.mutant);
  }
  return found;
}

/** Each word and symbol of a line, each pair of neighbours, and once more each word of the replacement. */
function wordsOf(line: string): Set<string> {
  const words = line.match(/\w+|\S/g) ?? [];
  const replacement = /«.*? => (.*)»/.exec(line)![1]!.match(/\w+/g) ?? [];
  const pairs = words.map((word, at) => `${words[at - 1]} ${word}`);
  return new Set([...words, ...pairs, ...replacement.map((word) => `=> ${word}»`)]);
}

/** Dice's coefficient. */
function likeness(one: ReadonlySet<string>, other: ReadonlySet<string>): number {
  return (2 * [...one].filter((word) => other.has(word)).length) / (one.size + other.size);
}
