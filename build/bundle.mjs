// The second step of the build. The compiler has written ES modules to dist/. This step makes them fit for a user's
// bundler, and adds a CommonJS copy in dist/cjs/ for loaders that cannot require an ES module, such as jest's.
import { cpSync, readFileSync, rmSync, statSync, writeFileSync, readdirSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { join } from 'node:path';
import { build } from 'rolldown';
import { esmExternalRequirePlugin } from 'rolldown/plugins';
import { licencesOf } from './licences.mjs';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const COMMONJS = join('dist', 'cjs');

/**
 * The CommonJS copy holds these. Two are ES modules only, and the CommonJS build of msgpackr always loads its addon.
 */
const INLINED = ['msgpackr', 'p-map', 'tinyqueue'];

/**
 * memory-level is CommonJS and requires modules of Node, which throws inside an ES module that esbuild has bundled.
 * So the file that re-exports it is replaced with a copy of it that imports them.
 */
function inlineMemoryLevel() {
  const file = join('dist', 'runtime', 'memory-level.js');
  return build({
    input: file,
    platform: 'neutral',
    resolve: { mainFields: ['main'] },
    plugins: [esmExternalRequirePlugin({ external: builtinModules })],
    output: { file, format: 'esm' },
  });
}

/** The entry points share chunks, and so one of each class. */
function writeCommonJs() {
  const entries = Object.values(manifest.exports).filter((entry) => entry.require);
  const external = [...Object.keys(manifest.dependencies), 'msgpackr-extract'].filter(
    (name) => !INLINED.includes(name),
  );
  return build({
    input: Object.fromEntries(entries.map(({ default: file }) => [file.slice('./dist/'.length, -'.js'.length), file])),
    platform: 'node',
    external: (id) => external.some((name) => id === name || id.startsWith(`${name}/`)),
    // jest refuses `import()` unless Node has an experimental flag.
    output: {
      dir: COMMONJS,
      format: 'cjs',
      strict: true,
      dynamicImportInCjs: false,
      chunkFileNames: '[name]-[hash].js',
    },
  });
}

/** TypeScript takes the same declarations for CommonJS once they lie under a package.json that says so. */
function copyDeclarations() {
  const filter = (path) => path.endsWith('.d.ts') || statSync(path).isDirectory();
  for (const name of readdirSync('dist').filter((entry) => entry !== 'cjs' && entry !== 'cli')) {
    cpSync(join('dist', name), join(COMMONJS, name), { recursive: true, filter });
  }
  writeFileSync(join(COMMONJS, 'package.json'), '{ "type": "commonjs" }\n');
}

rmSync(COMMONJS, { recursive: true, force: true });
const bundles = [await inlineMemoryLevel(), await writeCommonJs()];
copyDeclarations();
const modules = bundles.flatMap(({ output }) => output.flatMap((chunk) => chunk.moduleIds ?? []));
writeFileSync(join('dist', 'THIRD-PARTY-LICENSES.txt'), licencesOf(modules));
