import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { toChart } from './chart.js';
import { describeMachine, toMarkdown } from './report.js';
import type { Suite, Table } from './suite.js';
import { backup } from './suites/backup.js';
import { changes } from './suites/changes.js';
import { peers, scale, shapes } from './suites/compare.js';
import { disk } from './suites/disk.js';
import { documents } from './suites/documents.js';
import { flights } from './suites/flights.js';
import { growth } from './suites/growth.js';
import { lookup } from './suites/lookup.js';
import { mixed } from './suites/mixed.js';
import { open } from './suites/open.js';
import { outage } from './suites/outage.js';
import { places } from './suites/places.js';
import { plan } from './suites/plan.js';
import { rich } from './suites/rich.js';
import { ring } from './suites/ring.js';
import { sim } from './suites/sim.js';
import { standard } from './suites/standard.js';
import { stream } from './suites/stream.js';
import { streams } from './suites/streams.js';
import { transactions } from './suites/transactions.js';

const suites: Readonly<Record<string, Suite>> = {
  standard,
  peers,
  flights,
  mixed,
  scale,
  shapes,
  outage,
  plan,
  stream,
  streams,
  rich,
  lookup,
  places,
  ring,
  disk,
  documents,
  transactions,
  changes,
  backup,
  growth,
  open,
  sim,
};
const usage = `Usage: npm run bench -- [SUITE]... [--objects N] [--seed N] [--json] [--chart FILE.svg] [--against DIR]
Suites: ${Object.keys(suites).join(', ')}. With none named, all of them run.`;

interface Command {
  readonly chosen: readonly (readonly [name: string, suite: Suite])[];
  readonly objects: number;
  readonly seed: number;
  readonly json: boolean;
  /** Where to draw the first table of the peers suite. */
  readonly chart: string | undefined;
  readonly against: string | undefined;
}

const { chosen, objects, seed, json, chart, against } = readCommand();
const machine = describeMachine();
const results: Record<string, Table[]> = {};
// A signal would otherwise end the process without its exit listeners, which remove directories.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

if (!json) console.log(`${machine}. Seed ${seed}.`);
for (const [name, suite] of chosen) {
  if (process.stderr.isTTY) console.error(`\nRunning ${name}...`);
  const tables = await suite({ objects, seed, against, withDirectory });
  results[name] = tables;
  if (chart !== undefined && suite === peers) writeFileSync(chart, toChart(tables[0]!));
  if (!json) for (const table of tables) console.log(`\n${toMarkdown(table)}`);
}
if (json) console.log(JSON.stringify({ machine, objects, seed, results }, undefined, 2));

function readCommand(): Command {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: {
        objects: { type: 'string', default: '100000' },
        seed: { type: 'string', default: '1' },
        json: { type: 'boolean', default: false },
        chart: { type: 'string' },
        against: { type: 'string' },
        help: { type: 'boolean', default: false },
      },
    });
    if (values.help) {
      console.log(usage);
      process.exit(0);
    }
    const unknown = positionals.find((name) => !Object.hasOwn(suites, name));
    if (unknown !== undefined) throw new Error(`There is no suite named '${unknown}'.`);
    const wanted = positionals.length > 0 ? positionals : Object.keys(suites);
    if (values.chart !== undefined && !wanted.includes('peers')) throw new Error('--chart needs the peers suite.');
    return {
      chart: values.chart,
      against: values.against,
      chosen: Object.entries(suites).filter(([name]) => wanted.includes(name)),
      objects: parseInteger('--objects', values.objects, 1000),
      seed: parseInteger('--seed', values.seed, 0),
      json: values.json,
    };
  } catch (error) {
    console.error(`${error instanceof Error ? error.message : String(error)}\n${usage}`);
    return process.exit(2);
  }
}

function parseInteger(option: string, text: string, min: number): number {
  if (/^\d{1,9}$/.test(text) && Number(text) >= min) return Number(text);
  throw new Error(`${option} must be an integer from ${min} to 999999999, not '${text}'.`);
}

async function withDirectory<T>(use: (dir: string) => Promise<T>): Promise<T> {
  const dir = mkdtempSync(join(tmpdir(), 'ringdex-bench-'));
  const remove = (): void => rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  process.on('exit', remove);
  try {
    return await use(dir);
  } finally {
    process.off('exit', remove);
    remove();
  }
}
