import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'esbuild';
import type { Sources } from './choose.js';
import type { Mutant } from './rules.js';

/** Puts each of a file's mutants behind a switch, whose number is the mutant's place in `mutants`. */
function plant(file: string, source: string, mutants: readonly Mutant[]): string {
  const lastFirst = [...mutants.entries()]
    .filter(([, mutant]) => mutant.file === file)
    .sort(([, a], [, b]) => b.start - a.start);
  return lastFirst.reduce(
    (text, [id, { start, end, replacement }]) =>
      `${text.slice(0, start)}(globalThis.isMutant(${id}) ? (${replacement}) : (${text.slice(start, end)}))${text.slice(end)}`,
    source,
  );
}

/** Bundles the worker with every mutant into `directory`, and resolves to the bundle's path. */
export async function buildWorker(
  root: string,
  directory: string,
  sources: Sources,
  mutants: readonly Mutant[],
): Promise<string> {
  const outfile = join(directory, 'worker.mjs');
  symlinkSync(join(root, 'node_modules'), join(directory, 'node_modules'));
  await build({
    entryPoints: [join(root, 'mutants', 'worker.ts')],
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: 'node20',
    plugins: [
      {
        name: 'mutants',
        setup: (bundler) =>
          bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
            const file = relative(root, path);
            const source = sources.get(file);
            return source === undefined ? undefined : { contents: plant(file, source, mutants), loader: 'ts' };
          }),
      },
    ],
  });
  return outfile;
}
