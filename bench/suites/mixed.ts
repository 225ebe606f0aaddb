import { runChild } from '../child.js';
import type { Suite, TableRow } from '../suite.js';

/** Writers and readers at once. With `--against`, another build does the same work afterwards, in a process of its own. */
export const mixed: Suite = async ({ objects, seed, against, withDirectory }) => {
  const rows: TableRow[] = [];
  for (const build of against === undefined ? [''] : ['', against]) {
    const script = new URL('mixed-runner.js', import.meta.url);
    const found = await withDirectory((dir) => runChild<TableRow[]>(script, dir, objects, seed, build));
    rows.push(...found.map((row) => ({ build: build ? 'the other' : 'this', ...row })));
  }
  return [{ title: `64 writers and 16 readers, among ${objects.toLocaleString('en')} objects`, rows }];
};
