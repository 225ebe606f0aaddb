// Safe output for every command: escaped text, lines with backpressure, and a progress bar.
import { once } from 'node:events';
import type { Writable } from 'node:stream';
import { SingleBar } from 'cli-progress';

const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const SHORT_ESCAPES: Readonly<Record<string, string>> = { '\t': '\\t', '\n': '\\n', '\r': '\\r' };
const BATCH_CHARS = 64 * 1024;

/**
 * Escapes what a terminal would obey: C0 and C1 controls, DEL, line separators and bidirectional controls.
 * The escapes are JSON's, so a line from `JSON.stringify` still parses to the same value afterwards.
 */
export function printable(text: string): string {
  return text.replace(
    UNPRINTABLE,
    (char) => SHORT_ESCAPES[char] ?? `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Writes one line to standard error, after the program's name. */
export function complain(message: string): void {
  process.stderr.write(`ringdex: ${printable(message)}\n`);
}

/**
 * Writes each line and a newline, as they are, and reads no faster than the output takes them.
 * Resolves to false if the reader has left, as `head` does; the source is then closed without being read further.
 * If the source throws, the lines before that are written first.
 */
export async function writeLines(
  lines: Iterable<string> | AsyncIterable<string>,
  output: Writable = process.stdout,
): Promise<boolean> {
  let batch = '';
  let written = Promise.resolve(true);
  let idle: NodeJS.Immediate | undefined;
  let closed = false;
  const flush = (): Promise<boolean> => {
    clearImmediate(idle);
    idle = undefined;
    const text = batch;
    batch = '';
    if (text) written = written.then((open) => open && write(output, text));
    return written;
  };
  // A batch also goes out whenever the source waits, so that a slow one shows its lines as it finds them.
  const flushWhileIdle = (): void => {
    flush().then(
      (open) => (closed = !open),
      () => (closed = true),
    );
  };
  try {
    for await (const line of lines) {
      if (idle === undefined) {
        await written;
        idle = setImmediate(flushWhileIdle);
      }
      batch += `${line}\n`;
      if (closed || (batch.length >= BATCH_CHARS && !(await flush()))) break;
    }
  } finally {
    await flush();
  }
  return written;
}

/** Like `writeLines`, but returns as soon as the signal fires, even while a reader that has stalled holds it up. */
export async function print(lines: Iterable<string> | AsyncIterable<string>, signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await Promise.race([writeLines(lines), once(signal, 'abort')]);
}

function write(output: Writable, text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    output.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error) resolve(true);
      else if (error.code === 'EPIPE' || error.code === 'ERR_STREAM_DESTROYED') resolve(false);
      else reject(error);
    });
  });
}

/** Says how far the work is. With `done` and `total`, a bar is drawn before the text. */
export type ShowProgress = (text: string, done?: number, total?: number) => void;

const BAR_WIDTH = 24;

/** Runs `work` with a line of progress on standard error, if that is a terminal, and clears the line afterwards. */
export async function withProgress<Result>(work: (show: ShowProgress) => Promise<Result>): Promise<Result> {
  if (!process.stderr.isTTY) return work(() => {});
  let latest: Parameters<ShowProgress> = [''];
  // Neither the cursor nor wrapping is turned off, so a process that is killed leaves the terminal as it was.
  const bar = new SingleBar({ format: () => progressLine(...latest), clearOnComplete: true, linewrap: true });
  bar.start(Infinity, 0);
  try {
    return await work((...progress) => {
      latest = progress;
      bar.increment();
    });
  } finally {
    bar.stop();
  }
}

function progressLine(text: string, done?: number, total?: number): string {
  if (done === undefined || !total) return printable(text);
  const share = Math.min(done / total, 1);
  const bar = '█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
  return `${bar} ${String(Math.floor(share * 100)).padStart(3)}% ${printable(text)}`;
}
