import { SingleBar } from 'cli-progress';

export interface Progress {
  advance(failing: number): void;
  stop(): void;
}

const RUNS_PER_LINE = 100;

/** Shows a bar on a terminal. Anywhere else, such as in a log, it writes a plain line for every hundred runs. */
export function startProgress(runs: number, stream: NodeJS.WriteStream): Progress {
  // The bar draws only on a terminal. With `linewrap` it changes no mode that an interrupt would leave behind.
  const format = '{bar} {value}/{total} runs, {failing} failing, {eta_formatted} left';
  const bar = new SingleBar({ format, stream, clearOnComplete: true, linewrap: true, barsize: 24 });
  bar.start(runs, 0, { failing: 0 });
  let done = 0;
  return {
    advance(failing) {
      done += 1;
      bar.increment({ failing });
      if (!stream.isTTY && done % RUNS_PER_LINE === 0 && done < runs)
        stream.write(`${done}/${runs} runs, ${failing} failing\n`);
    },
    stop: () => bar.stop(),
  };
}
