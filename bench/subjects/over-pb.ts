import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'ringdex/client';
import type { Item, Subject, SubjectKind } from '../subject.js';
import type { Order } from './pb-host.js';
import { subjectOf } from './ringdex.js';

/** One process serves every run, so that the warm-up counts for it as it does for the other subjects. */
let host: ChildProcess | undefined;

/** The default cluster in another process, reached over loopback with a connection for each writer. */
export const overPb: SubjectKind = {
  name: 'ringdex over PB',
  async open({ dir, sync, writers }): Promise<Subject> {
    const port = await tell({ open: { dir, sync } });
    const riak = await connect(`riak://127.0.0.1:${port}`, { consistency: 'eventual', poolSize: writers });
    return subjectOf(riak.bucket<Item['value']>('items'), async () => {
      await riak.close();
      await tell({});
    });
  },
};

async function tell(order: Order): Promise<number> {
  host ??= startHost();
  host.ref();
  host.send(order);
  const [port] = (await once(host, 'message')) as [number];
  host.unref();
  return port;
}

function startHost(): ChildProcess {
  const child = fork(new URL('pb-host.js', import.meta.url));
  child.channel?.unref();
  child.on('exit', (status, signal) => {
    throw new Error(`The server's process ended with ${status ?? signal}.`);
  });
  return child;
}
