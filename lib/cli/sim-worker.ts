// A worker thread of `ringdex sim`. It answers each message, the options of one run, with that run's totals.
import { parentPort } from 'node:worker_threads';
import { type PlainOptions, runSeed } from './sim-run.js';
import { totalsOf } from './sim-totals.js';

const port = parentPort!;
port.on('message', (options: PlainOptions) => {
  // An error would lose its class on the way, so the main thread repeats a run that throws.
  void runSeed(options)
    .then(totalsOf, () => undefined)
    .then((totals) => port.postMessage(totals, []));
});
