import type { Server } from '../riak/server.js';
import type { Cluster, Consistency } from '../ringdex.js';
import { invalidArgument } from '../util/errors.js';
import { onFirstSignal } from './signals.js';

interface ServeFlags {
  readonly dir?: string;
  readonly memory?: boolean;
  readonly nodes?: number;
  readonly ringSize?: number;
  readonly consistency?: Consistency;
  readonly seed?: number;
  readonly timeoutMs?: number;
  readonly httpPort?: number;
  readonly pbPort?: number;
  readonly bucketType?: readonly string[];
  readonly host?: string;
  readonly control?: boolean;
  readonly share?: boolean;
  readonly nodeDir?: Readonly<Record<string, string>>;
}

export async function runServe(flags: ServeFlags): Promise<void> {
  const { dir, memory, bucketType = [], httpPort, pbPort, host, control, share, nodeDir, ...settings } = flags;
  if (dir === undefined && !memory) throw invalidArgument('serve needs --dir DIR or --memory');
  const signalled = new Promise((resolve) => onFirstSignal(resolve));
  const [{ openCluster }, { serve }] = await Promise.all([import('../ringdex.js'), import('../riak/server.js')]);
  const open = async (): Promise<Cluster> => {
    const opened = await openCluster({
      ...settings,
      ...(dir === undefined ? { memory: true } : { dir, share, nodeDirs: nodeDir }),
    });
    try {
      for (const name of bucketType) await ensureType(opened, name);
    } catch (error) {
      await opened.close();
      throw error;
    }
    return opened;
  };
  let cluster = await open();
  const reset = async (): Promise<Cluster> => {
    await cluster.close();
    return (cluster = await open());
  };
  try {
    // A reset never touches a directory, whose data may be someone's only copy.
    const server = await serve(cluster, { httpPort, pbPort, host, control, reset: memory ? reset : undefined });
    announce(server, control ?? false);
    await signalled;
    await server.close();
  } finally {
    await cluster.close();
  }
}

/** A type that exists keeps its props, which a client may have changed since the last start. */
async function ensureType(cluster: Cluster, name: string): Promise<void> {
  await cluster.bucketTypeProps(name).catch(() => cluster.createBucketType(name, { allowMult: true }));
}

/** The addresses go out in one write, so that a script which waits for output gets both ports. */
function announce({ host, httpPort, pbPort }: Server, control: boolean): void {
  const name = host.includes(':') ? `[${host}]` : host;
  const lines = [`HTTP              http://${name}:${httpPort}`, `Protocol Buffers  riak://${name}:${pbPort}`];
  if (control) lines.push(`Control           http://${name}:${httpPort}/ringdex/control/status`);
  process.stdout.write(`${lines.join('\n')}\n`);
  if (host !== '::1' && !host.startsWith('127.')) {
    process.stderr.write(
      `ringdex: there is no authentication, so whoever reaches ${name} can read and write the store\n`,
    );
  }
}
