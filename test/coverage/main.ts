// Measures the share of the store's functions that seeded runs reach, by V8's coverage of the built code.
// Usage: npm run sim:coverage -- [seeds]
import { readFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { fileURLToPath } from 'node:url';

/** The folders of the store below the API. The code for real disks is in `runtime`, which is not among them. */
const FOLDERS = `ring coverage index filter object protocol vnode node metadata rpc kv query jobs indexing replication
  cluster`.split(/\s+/);
const TARGET_PERCENT = 95;
const BUILT = new URL('../../dist/', import.meta.url).href;

const seeds = Number(process.argv[2] ?? 200);
if (!Number.isInteger(seeds) || seeds < 1) throw new Error('the number of seeds must be a positive integer');

const session = new Session();
session.connect();
await session.post('Profiler.enable');
await session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: false });
const { simulate } = (await import(`${BUILT}sim/sim.js`)) as typeof import('../../lib/sim/sim.js');
for (let seed = 1; seed <= seeds; seed++) {
  const { anomalies } = await simulate({ seed });
  if (anomalies[0]) console.log(`Seed ${seed} has an anomaly: ${anomalies[0].message}`);
}
const { result } = await session.post('Profiler.takePreciseCoverage');

// V8 does not list the functions that are nested in one that never ran, so they count neither way.
let [total, missed] = [0, 0];
for (const { url, functions } of result.toSorted((one, other) => one.url.localeCompare(other.url))) {
  if (!FOLDERS.some((folder) => url.startsWith(`${BUILT}${folder}/`))) continue;
  const source = readFileSync(fileURLToPath(url), 'utf8');
  // The first entry is the module itself.
  const own = functions.slice(1);
  const names = own
    .filter(({ ranges }) => ranges[0]!.count === 0)
    .map(
      ({ functionName, ranges }) =>
        functionName || `line ${source.slice(0, ranges[0]!.startOffset).split('\n').length}`,
    );
  total += own.length;
  missed += names.length;
  if (names.length > 0) console.log(`dist/${url.slice(BUILT.length)}: ${names.join(', ')}`);
}
const percent = (100 * (total - missed)) / total;
console.log(`Seeds 1 to ${seeds} ran ${total - missed} of ${total} functions (${percent.toFixed(1)}%).`);
process.exitCode = percent >= TARGET_PERCENT ? 0 : 1;
