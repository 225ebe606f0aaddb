import type { Consistency } from 'ringdex';
import { type ScenarioTools, simulate } from 'ringdex/sim';

export type Figures = Record<string, number>;
export type Experiment = (tools: ScenarioTools) => Promise<Figures>;

/** Runs an experiment from one seed under each consistency, and prints the two sets of figures side by side. */
export async function compare(title: string, experiment: Experiment): Promise<void> {
  const [current, eventual] = [await measure(experiment, 'current'), await measure(experiment, 'eventual')];
  printTable(title, [
    ['', 'current', 'eventual'],
    ...Object.keys(current).map((name) => [name, current[name], eventual[name]]),
  ]);
}

export async function measure(experiment: Experiment, consistency: Consistency): Promise<Figures> {
  let figures: Figures = {};
  const scenario = async (tools: ScenarioTools): Promise<void> => void (figures = await experiment(tools));
  const { anomalies } = await simulate({ seed: 1, consistency, scenario });
  return { ...figures, 'anomalies found by the checker': anomalies.length };
}

/** As Markdown, padded for a terminal. The first row holds the headings. */
export function printTable(title: string, rows: readonly (readonly (string | number | undefined)[])[]): void {
  const cells = rows.map((row) =>
    row.map((cell) => (typeof cell === 'number' ? cell.toLocaleString('en') : (cell ?? ''))),
  );
  const widths = cells[0]!.map((_, at) => Math.max(...cells.map((row) => row[at]!.length)));
  const lines = cells
    .map((row) => row.map((cell, at) => (at === 0 ? cell.padEnd(widths[at]!) : cell.padStart(widths[at]!))))
    .toSpliced(
      1,
      0,
      widths.map((width, at) => (at === 0 ? '' : ':').padStart(width, '-')),
    );
  console.log(`## ${title}\n\n${lines.map((line) => `| ${line.join(' | ')} |`).join('\n')}\n`);
}
