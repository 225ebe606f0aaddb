import { type Command, Option } from 'commander';
import { invalidArgument } from '../util/errors.js';
import { limits } from '../util/limits.js';
import type { Server } from '../riak/server.js';
import type { Cluster } from '../ringdex.js';
import { wholeNumber } from './arguments.js';

interface ServeFlags {
  readonly dir?: string;
  readonly memory?: boolean;
  readonly nodes?: number;
  readonly ringSize?: number;
  readonly httpPort?: number;
  readonly pbPort?: number;
  readonly bucketType?: readonly string[];
  readonly host?: string;
  readonly control?: boolean;
}

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

const EPILOGUE = `
Exit status: 0 after SIGINT or SIGTERM, 2 on bad usage, 3 on any other failure.

Examples:
  ringdex serve --dir ./data --bucket-type carts
  ringdex serve --memory --http-port 0 --pb-port 0 --control`;

export function registerServe(program: Command): void {
  const port = wholeNumber(0, 65_535);
  const collect = (name: string, names: readonly string[] = []): string[] => [...names, name];
  program
    .command('serve')
    .description("serve a cluster over Riak's HTTP and Protocol Buffers")
    .addOption(new Option('--dir <DIR>', 'keep the data in this directory').conflicts('memory'))
    .option('--memory', 'keep the data in memory')
    .option('--nodes <N>', 'how many nodes a new cluster has (default: 5)', wholeNumber(1, limits.nodesMax))
    .option('--ring-size <N>', 'how many vnodes a new cluster has (default: 64)', wholeNumber(8, 1024))
    .option('--http-port <PORT>', 'the HTTP port, or 0 for any free one (default: 8098)', port)
    .option('--pb-port <PORT>', 'the Protocol Buffers port, or 0 for any free one (default: 8087)', port)
    .option('--bucket-type <NAME>', 'make this type, with allow_mult true, unless it exists; can be repeated', collect)
    .option('--host <ADDRESS>', 'listen here, with no authentication (default: 127.0.0.1)')
    .option('--control', 'serve ring and fault control as JSON, under /ringdex/control')
    .addHelpText('after', EPILOGUE)
    .action(runServe);
}

async function runServe(flags: ServeFlags): Promise<void> {
  const { dir, memory, nodes, ringSize, bucketType = [], httpPort, pbPort, host, control } = flags;
  if (dir === undefined && !memory) throw invalidArgument('serve needs --dir DIR or --memory');
  const signalled = firstSignal();
  const [{ openCluster }, { serve }] = await Promise.all([import('../ringdex.js'), import('../riak/server.js')]);
  const cluster = await openCluster({ nodes, ringSize, ...(dir === undefined ? { memory: true } : { dir }) });
  try {
    for (const name of bucketType) await ensureType(cluster, name);
    const server = await serve(cluster, { httpPort, pbPort, host, control });
    announce(server, control ?? false);
    await signalled;
    await server.close();
  } finally {
    await cluster.close();
  }
}

/** Only the first is caught, so that a second ends a slow shutdown at once. */
function firstSignal(): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      for (const signal of SIGNALS) process.off(signal, stop);
      resolve();
    };
    for (const signal of SIGNALS) process.on(signal, stop);
  });
}

/** A type that exists keeps its props, which a client may have changed since the last start. */
async function ensureType(cluster: Cluster, name: string): Promise<void> {
  await cluster.bucketTypeProps(name).catch(() => cluster.createBucketType(name, { allowMult: true }));
}

/** In one write, so that a script which waits for output gets both ports. */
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
