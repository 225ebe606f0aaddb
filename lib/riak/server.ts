/// <reference lib="esnext.disposable" preserve="true" />
import { invalidArgument, show } from '../util/errors.js';
import type { Cluster } from '../ringdex.js';
import { ControlDesk } from './control.js';
import { createHttpServer } from './http/server.js';
import { listen } from './listener.js';
import { createPbServer } from './pb/server.js';
import { Service } from './service/service.js';

export interface ServeOptions {
  /** The default is 8098. With 0, the system picks a free port. */
  readonly httpPort?: number | undefined;
  /** For Protocol Buffers. The default is 8087. With 0, the system picks a free port. */
  readonly pbPort?: number | undefined;
  /** The address to listen on. The default is `'127.0.0.1'`. There is no authentication: whoever reaches it has the store. */
  readonly host?: string | undefined;
  /** Serve ring and fault control as JSON, under /ringdex/control. The default is false. */
  readonly control?: boolean | undefined;
}

export interface Server extends AsyncDisposable {
  /** The address and ports that were bound. */
  readonly host: string;
  readonly httpPort: number;
  readonly pbPort: number;
  /** Frees both ports, drops their connections and heals the faults made over HTTP. The cluster stays open. */
  close(): Promise<void>;
}

type Expectation = readonly [expected: string, test: (value: unknown) => boolean];

const PORT: Expectation = [
  'an integer from 0 to 65535',
  (port) => typeof port === 'number' && Number.isInteger(port) && port >= 0 && port <= 65_535,
];
const EXPECTATIONS = new Map<string, Expectation>([
  ['httpPort', PORT],
  ['pbPort', PORT],
  // Node takes an empty host to mean every interface.
  ['host', ['an address or a host name', (host) => typeof host === 'string' && /^[\w.:%-]+$/.test(host)]],
  ['control', ['true or false', (control) => typeof control === 'boolean']],
]);

/** Serves a cluster over Riak's HTTP and Protocol Buffers. If either port is taken it fails with `LOCKED`, and holds neither. */
export async function serve(cluster: Cluster, options: ServeOptions = {}): Promise<Server> {
  if (typeof (cluster as Partial<Cluster> | undefined)?.bucketTypeProps !== 'function') {
    throw invalidArgument(`serve takes a cluster from openCluster, not ${show(cluster)}`);
  }
  checkServeOptions(options);
  const { httpPort = 8098, pbPort = 8087, host = '127.0.0.1', control = false } = options;
  if (httpPort === pbPort && httpPort !== 0) {
    throw invalidArgument(`HTTP and Protocol Buffers cannot share port ${httpPort}`);
  }
  // This rejects if the cluster is closed.
  await cluster.bucketTypeProps('default');

  const service = new Service(cluster);
  const desk = control ? new ControlDesk(cluster) : undefined;
  const httpServer = createHttpServer(service, { host, ...(desk && { control: desk.answer.bind(desk) }) });
  const pbServer = createPbServer(service);
  const http = await listen(httpServer, 'HTTP', host, httpPort);
  const pb = await listen(pbServer, 'Protocol Buffers', http.address, pbPort).catch(async (error: unknown) => {
    await http.close();
    throw error;
  });

  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => (closed ??= Promise.all([http.close(), pb.close()]).then(() => desk?.close()));
  return Object.freeze({
    host: http.address,
    httpPort: http.port,
    pbPort: pb.port,
    close,
    [Symbol.asyncDispose]: close,
  });
}

function checkServeOptions(options: unknown): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw invalidArgument(`serve takes an object of options, not ${show(options)}`);
  }
  for (const [name, value] of Object.entries(options)) {
    const expectation = EXPECTATIONS.get(name);
    if (expectation === undefined) {
      throw invalidArgument(`serve has no option ${show(name)}; it takes ${[...EXPECTATIONS.keys()].join(', ')}`);
    }
    const [expected, test] = expectation;
    if (value !== undefined && !test(value)) throw invalidArgument(`${name} must be ${expected}, not ${show(value)}`);
  }
}
