import { availableParallelism, cpus, totalmem } from 'node:os';
import type { Table } from './suite.js';

export function describeMachine(): string {
  const model = cpus()[0]?.model ?? 'unknown';
  const cores = `${availableParallelism()} cores${model === 'unknown' ? '' : ` (${model})`}`;
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `Node ${process.versions.node}, ${process.platform} ${process.arch}, ${cores}, ${memory}`;
}

/** Columns are padded, so that the table also reads well in a terminal. */
export function toMarkdown({ title, rows }: Table): string {
  const columns = Object.keys(rows[0] ?? {}).map((heading) => {
    const cells = [heading, ...rows.map((row) => formatCell(row[heading] ?? ''))];
    const width = Math.max(...cells.map((cell) => cell.length));
    const numeric = rows.some((row) => typeof row[heading] === 'number');
    return cells
      .map((cell) => (numeric ? cell.padStart(width) : cell.padEnd(width)))
      .toSpliced(1, 0, (numeric ? ':' : '').padStart(width, '-'));
  });
  const lines = Array.from(
    { length: rows.length + 2 },
    (_, line) => `| ${columns.map((column) => column[line]).join(' | ')} |`,
  );
  return [`### ${title}`, '', ...lines].join('\n');
}

/** Three significant digits, but never fewer than the whole part has. */
function formatCell(cell: string | number): string {
  if (typeof cell === 'string') return cell;
  const digits = cell >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return cell.toLocaleString('en', digits);
}
