// The `export` and `restore` commands.
import { rmSync } from 'node:fs';
import { mkdtemp, open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { addAbortSignal, type Readable } from 'node:stream';
import { exportDump, type ExportOptions } from '../dump/export.js';
import { restoreDump } from '../dump/restore.js';
import { unusablePath } from '../runtime/files.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import { abortError } from '../util/signal.js';
import { interruptible } from './signals.js';
import { type StoreFlags, withFlagAdvice, withStore } from './store.js';
import { complain, printable, type ShowProgress, withProgress, writeLines } from './terminal.js';

export interface ExportFlags extends StoreFlags {
  readonly bucket?: readonly string[];
  readonly type?: string;
}

export interface RestoreFlags {
  readonly nodes?: number;
  readonly ringSize?: number;
}

/** Progress is reported once for this many objects. */
const PROGRESS_STEP = 100;

export async function runExport(dir: string, flags: ExportFlags): Promise<void> {
  const warnings: string[] = [];
  const run = (signal: AbortSignal, show: ShowProgress): Promise<unknown> => {
    const options: ExportOptions = {
      type: flags.type,
      buckets: flags.bucket,
      onWarning: (message) => warnings.push(message),
      onProgress: (objects) => {
        if (objects % PROGRESS_STEP === 0) show(`exported ${counted(objects, 'object')}`);
      },
    };
    const print = (lines: AsyncIterable<string>): Promise<boolean> => unlessAborted(writeLines(lines), signal);
    return exportDump(dir, { ...options, nodeDirs: flags.nodeDir }, print).catch((error: unknown) => {
      if (!(error instanceof RingdexError)) throw error;
      if (error.code !== 'LOCKED') throw new RingdexError(error.code, withFlagAdvice(error.message), { cause: error });
      return withBackup(dir, flags, signal, show, (copy) => exportDump(copy, options, print));
    });
  };
  // A line of progress would be drawn among the dump's own lines if both went to the terminal.
  try {
    await interruptible((signal) =>
      process.stdout.isTTY ? run(signal, () => {}) : withProgress((show) => run(signal, show)),
    );
  } finally {
    for (const warning of warnings) complain(withFlagAdvice(warning));
  }
}

/** Another process goes on writing to a cluster that it shares, so a backup is what gives the dump one moment. */
async function withBackup<Result>(
  dir: string,
  { nodeDir }: StoreFlags,
  signal: AbortSignal,
  show: ShowProgress,
  use: (copy: string) => Promise<Result>,
): Promise<Result> {
  let parent: string | undefined;
  const remove = (): void => {
    if (parent !== undefined) rmSync(parent, { recursive: true, force: true, maxRetries: 3 });
  };
  // An output that fails, as on a full disk, makes the program exit at once.
  process.once('exit', remove);
  try {
    const copy = await withStore(dir, { nodeDir }, async (store) => {
      // Only this user can enter a directory that `mkdtemp` makes.
      parent = await mkdtemp(join(tmpdir(), 'ringdex-export-')).catch((cause: unknown) => {
        throw unusablePath(`the temporary directory ${tmpdir()}`, cause);
      });
      const to = join(parent, 'backup');
      await store.backup(to, {
        signal,
        onProgress: ({ done, total }) => show('taking a backup to export', done, total),
      });
      return to;
    });
    return await use(copy);
  } finally {
    process.off('exit', remove);
    remove();
  }
}

export async function runRestore(dir: string, file: string, { nodes, ringSize }: RestoreFlags): Promise<void> {
  const { stream, size } = await openDump(file);
  let bytesRead = 0;
  async function* chunks(signal: AbortSignal): AsyncGenerator<Uint8Array, void> {
    try {
      for await (const chunk of addAbortSignal(signal, stream) as AsyncIterable<Uint8Array>) {
        bytesRead += chunk.length;
        yield chunk;
      }
    } catch (cause) {
      throw signal.aborted ? abortError(signal) : unusablePath(`the dump ${file}`, cause);
    }
  }
  const run = (signal: AbortSignal, show: ShowProgress): ReturnType<typeof restoreDump> => {
    const onProgress = (objects: number): void => {
      if (objects % PROGRESS_STEP === 0) show(`restored ${counted(objects, 'object')}`, bytesRead, size);
    };
    return restoreDump(dir, chunks(signal), { nodes, ringSize, signal, onProgress });
  };
  const result = await interruptible((signal) => withProgress((show) => run(signal, show))).finally(() =>
    stream.destroy(),
  );
  for (const warning of result.warnings) complain(warning);
  if (result.expired > 0) complain(`left out ${counted(result.expired, 'object')} that expired after the export`);
  const shape = `${counted(result.nodes, 'node')} and a ring of ${result.ringSize}`;
  await writeLines([printable(`Restored ${counted(result.objects, 'object')} to ${dir}, with ${shape}.`)]);
}

async function openDump(file: string): Promise<{ stream: Readable; size: number | undefined }> {
  if (file === '-') return { stream: process.stdin, size: undefined };
  try {
    const handle = await open(file);
    const found = await handle.stat();
    if (!found.isDirectory()) return { size: found.size, stream: handle.createReadStream() };
    await handle.close();
  } catch (cause) {
    throw unusablePath(`the dump ${file}`, cause);
  }
  throw invalidArgument(`${file} is a directory, not a dump: a backup needs no restore, and opens as a cluster`);
}

/** Stops waiting for work that cannot itself be aborted, such as a write to a full pipe. */
function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(abortError(signal));
    signal.addEventListener('abort', () => reject(abortError(signal)), { once: true });
    work.then(resolve, reject);
  });
}

function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
