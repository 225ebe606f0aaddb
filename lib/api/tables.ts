import { inspect } from 'node:util';
import type { ClusterStatus } from '../cluster/types.js';
import { listed } from '../util/errors.js';
import type { Ring } from './cluster-types.js';

const VNODES_SHOWN = 16;
const ROWS_SHOWN = 12;

/** Makes plain data print as `render` says, in a template string and in `console.log`, and compare as before. */
export function printable<Data extends object>(data: Data, render: (data: Data) => string): Data {
  const print = { value: (): string => render(data) };
  return Object.defineProperties(data, { toString: print, [inspect.custom]: print });
}

function table(
  header: readonly string[],
  rows: readonly (readonly (string | number)[])[],
  rowsMax = Infinity,
): string[] {
  const lines = [header, ...rows.slice(0, rowsMax)].map((row) => row.map(String));
  const widths = header.map((_, column) => Math.max(...lines.map((line) => line[column]!.length)));
  const text = lines.map((line) =>
    line
      .map((cell, column) => cell.padEnd(widths[column]!))
      .join('  ')
      .trimEnd(),
  );
  return rows.length > rowsMax ? [...text, `and ${rows.length - rowsMax} more`] : text;
}

export function renderRing({ size, version, owners }: Ring): string {
  const rows = [...new Set(owners)].sort().map((node) => {
    const vnodes = [...owners.keys()].filter((vnode) => owners[vnode] === node);
    const shown = vnodes.slice(0, VNODES_SHOWN).join(' ') + (vnodes.length > VNODES_SHOWN ? ' …' : '');
    return [node, vnodes.length, `${((100 * vnodes.length) / size).toFixed(1)}%`, shown];
  });
  return [`ring of ${size} vnodes, version ${version}`, ...table(['node', 'owns', 'share', 'vnodes'], rows)].join('\n');
}

export function renderStatus({ nodes, transfers, behind, warnings }: ClusterStatus): string {
  const nodeRows = nodes.map(({ name, state }) => [name, state, behind.filter(({ node }) => node === name).length]);
  const transferRows = transfers.map(({ vnode, from, to, done, total }) => [vnode, from, to, `${done}/${total}`]);
  const behindRows = behind.map(({ vnode, node, partitions }) => [vnode, node, listed(partitions)]);
  const sections = [
    table(['node', 'state', 'vnodes behind'], nodeRows),
    transfers.length > 0 ? table(['transfer', 'from', 'to', 'objects'], transferRows, ROWS_SHOWN) : [],
    behind.length > 0 ? table(['behind', 'node', 'partitions'], behindRows, ROWS_SHOWN) : [],
    warnings.map((warning) => `warning: ${warning}`),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}
