import type { ClusterStatus } from '../ringdex.js';
import type { OutputFlags } from './inspect-commands.js';
import { interruptible } from './signals.js';
import { withFlagAdvice, withStore } from './store.js';
import { outputTable } from './table.js';
import { printable, writeLines } from './terminal.js';
import { jsonLine } from './values.js';

type Status = Omit<ClusterStatus, 'toString' | 'cache'>;

export async function runStatus(dir: string, flags: OutputFlags): Promise<void> {
  const status = await interruptible(() =>
    withStore(dir, { ...flags, reportsHealth: true }, async (store, damage): Promise<Status> => {
      const { nodes, transfers, behind, warnings } = await store.status();
      return { nodes, transfers, behind, warnings: [...damage, ...warnings.map(withFlagAdvice)] };
    }),
  );
  await writeLines(flags.json ? [jsonLine(status)] : statusLines(status));
}

async function* statusLines({ nodes, transfers, behind, warnings }: Status): AsyncGenerator<string, void> {
  const tableOf = (rows: readonly object[]): AsyncIterable<string> =>
    outputTable(rows.map((row) => Object.entries(row)));
  yield* tableOf(nodes.map(({ name, state }) => ({ node: name, state })));
  for (const [title, rows] of [
    ['Transfers, in objects:', transfers],
    ['Vnodes that lack acknowledged writes:', behind],
  ] as const) {
    if (rows.length === 0) continue;
    yield* ['', title];
    yield* tableOf(rows);
  }
  if (warnings.length > 0) yield '';
  for (const warning of warnings) yield `warning: ${printable(warning)}`;
}
