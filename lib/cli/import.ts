// Runs `ringdex import`: checks the file, then opens the store and writes the rows.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type CheckedFile, withCheckedFile } from '../import/checked-file.js';
import { type BadRow, type ReadOptions, unreadable } from '../import/types.js';
import { writeRows, type Written } from '../import/write.js';
import { invalidArgument, messageOf, RingdexError } from '../util/errors.js';
import { EXIT } from './arguments.js';
import { onFirstSignal } from './signals.js';
import { isOwned, type Store, type StoreFlags, withStore } from './store.js';
import { complain, printable, type ShowProgress, withProgress } from './terminal.js';

export interface ImportFlags extends ReadOptions, StoreFlags {
  readonly type: string;
  readonly replace?: boolean;
  readonly skipBadRows?: boolean;
  readonly nodes?: number;
  readonly ringSize?: number;
}

/** How many bad rows are listed when they stop the import. With `--skip-bad-rows`, all are. */
const LISTED_MAX = 20;

const rows = (count: number, kind = ''): string => `${count} ${kind}${count === 1 ? 'row' : 'rows'}`;

/** Resolves to the exit status. */
export async function runImport(dir: string, bucket: string, file: string, flags: ImportFlags): Promise<number> {
  // The store would say so too, but only once a cluster had been made.
  if (bucket === '' || flags.type === '') throw invalidArgument('the names of a bucket and its type must not be empty');
  let skipped = 0;
  const onBadRow = ({ line, problem }: BadRow): void => {
    skipped += 1;
    if (flags.skipBadRows || skipped <= LISTED_MAX) tell(`line ${line}: ${problem}`);
  };
  const { written, replaced } = await withScratch((scratch) =>
    withProgress((show) => {
      const onProgress = (count: number): void => show(`${rows(count)} checked`);
      return withCheckedFile(file, { ...flags, scratch, onBadRow, onProgress }, (checked) => {
        checkMayWrite(checked, flags);
        for (const note of checked.notes) tell(note);
        const { nodes, ringSize, nodeDir } = flags;
        return withStore(dir, { nodeDir, create: { nodes, ringSize } }, (store) =>
          write(checked, store, bucket, flags, onBadRow, show),
        );
      });
    }),
  );
  const summary = [`${printable(bucket)}: ${rows(written)} imported`];
  if (replaced > 0) summary.push(`${replaced} in place of existing objects`);
  if (skipped > 0) summary.push(`${rows(skipped, 'bad ')} skipped`);
  if (flags.key === undefined && written > 0) summary.push('keyed by row number');
  process.stdout.write(`${summary.join(', ')}\n`);
  return skipped > 0 ? EXIT.failure : 0;
}

/** Writes a message in place of the line of progress, which is drawn again below it. */
function tell(message: string): void {
  if (process.stderr.isTTY) process.stderr.write('\r\u001b[K');
  complain(message);
}

function checkMayWrite({ badRows, goodRows }: CheckedFile, { skipBadRows }: ImportFlags): void {
  if (badRows === 0 || (skipBadRows && goodRows > 0)) return;
  const listed = !skipBadRows && badRows > LISTED_MAX ? `, of which ${LISTED_MAX} are listed` : '';
  const advice = goodRows > 0 ? `: give --skip-bad-rows to import the other ${rows(goodRows)}` : ', and no good row';
  throw unreadable(`nothing was imported, since the file has ${rows(badRows, 'bad ')}${listed}${advice}`);
}

async function write(
  checked: CheckedFile,
  store: Store,
  name: string,
  { type, key, replace = false, skipBadRows }: ImportFlags,
  onBadRow: (row: BadRow) => void,
  show: ShowProgress,
): Promise<Written> {
  if (isOwned(store) && !(await store.listBucketTypes()).includes(type))
    await store.createBucketType(type, { allowMult: false });
  try {
    return await writeRows(checked, store, {
      bucket: name,
      type,
      replace: replace || key !== undefined,
      onProgress: (count) => show(`${rows(count)} imported`, count, checked.goodRows),
      onBadRow: (row) => {
        onBadRow(row);
        if (!skipBadRows) throw unreadable('the bucket refused a row, and --skip-bad-rows would go on past it');
      },
    });
  } catch (error) {
    if (!(error instanceof RingdexError) || error.written === undefined) throw error;
    const doubt = error.unknownKeys?.length ? `, and perhaps ${error.unknownKeys.length} more` : '';
    const message = `the import stopped with ${rows(error.written)} written${doubt}: ${messageOf(error.cause ?? error)}`;
    throw new RingdexError(error.code, message, { cause: error });
  }
}

/** Runs `work` with a directory that only this user can open, and removes it afterwards, even on a signal. */
async function withScratch<Result>(work: (dir: string) => Promise<Result>): Promise<Result> {
  const dir = mkdtempSync(join(tmpdir(), 'ringdex-import-'));
  const remove = (): void => {
    stopListening();
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  };
  const stopListening = onFirstSignal((signal) => {
    remove();
    process.kill(process.pid, signal);
  });
  try {
    return await work(dir);
  } finally {
    remove();
  }
}
