/// <reference lib="esnext.disposable" preserve="true" />
import { checkOptions, type Checks } from '../api/check.js';
import * as is from '../api/is.js';
import type { RawCluster } from '../api/raw.js';
import type { Cluster } from '../ringdex.js';
import { invalidArgument, show } from '../util/errors.js';
import { ControlApi } from './http/control.js';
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
  /** Answers the control route `/reset` with the cluster to serve from then on. Closing the old one is up to it. */
  readonly reset?: (() => Promise<Cluster>) | undefined;
}

export interface Server extends AsyncDisposable {
  /** The address and ports that were bound. */
  readonly host: string;
  readonly httpPort: number;
  readonly pbPort: number;
  /** Frees both ports, drops their connections and heals the faults made over HTTP. The cluster stays open. */
  close(): Promise<void>;
}

const CHECKS: Checks = {
  httpPort: is.integer(0, 65_535),
  pbPort: is.integer(0, 65_535),
  // Node takes an empty host to mean every interface.
  host: is.suchThat('an address or a host name', (host) => typeof host === 'string' && /^[\w.:%-]+$/.test(host)),
  control: is.boolean,
  reset: is.callable,
};

/**
 * Serves a cluster over Riak's HTTP and Protocol Buffers. If either port is taken it fails with `LOCKED`, and holds neither.
 * @example
 * const server = await serve(await openCluster({ memory: true }), { httpPort: 0, pbPort: 0 });
 * console.log(`http://${server.host}:${server.httpPort}/ping`);
 */
export async function serve(cluster: Cluster, options: ServeOptions = {}): Promise<Server> {
  if (typeof (cluster as Partial<RawCluster> | undefined)?.rawBucket !== 'function') {
    throw invalidArgument(`serve takes a cluster from openCluster, not ${show(cluster)}`);
  }
  checkOptions('serve', options, CHECKS);
  const { httpPort = 8098, pbPort = 8087, host = '127.0.0.1', control = false, reset } = options;
  if (httpPort === pbPort && httpPort !== 0) {
    throw invalidArgument(`HTTP and Protocol Buffers cannot share port ${httpPort}`);
  }
  // This rejects if the cluster is closed.
  await cluster.bucketTypeProps('default');

  const service = new Service(cluster);
  const renew =
    reset &&
    (async (): Promise<Cluster> => {
      const next = await reset();
      service.switchTo(next);
      return next;
    });
  const controlApi = control ? new ControlApi(cluster, renew) : undefined;
  const httpServer = createHttpServer(service, { host, control: controlApi?.answer.bind(controlApi) });
  const pbServer = createPbServer(service);
  const http = await listen(httpServer, 'HTTP', host, httpPort);
  const pb = await listen(pbServer, 'Protocol Buffers', http.address, pbPort).catch(async (error: unknown) => {
    await http.close();
    throw error;
  });

  let closed: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closed ??= Promise.all([http.close(), pb.close()]).then(() => controlApi?.close()));
  return Object.freeze({
    host: http.address,
    httpPort: http.port,
    pbPort: pb.port,
    close,
    [Symbol.asyncDispose]: close,
  });
}
