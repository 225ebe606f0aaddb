import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ClusterHandle } from '../api/cluster.js';
import type { Modules } from '../cluster/assemble.js';
import { writeHolder } from '../runtime/holder.js';
import { canonical, SHARE_DIR } from '../runtime/layout.js';
import { messageOf, RingdexError } from '../util/errors.js';
import { PROTOCOL_VERSION } from './messages.js';
import { Session } from './session.js';

/** Systems cut the path of a socket off at 104 bytes or a few more. */
const SOCKET_PATH_BYTES_MAX = 100;

/** Serves a cluster to other processes until it closes. Neither the socket nor its clients keep this process alive. */
export async function share(given: string, cluster: ClusterHandle, modules: Modules): Promise<void> {
  const { clusterId, lifecycle, placement, settings, shutdown } = modules;
  const greeting = {
    version: PROTOCOL_VERSION,
    clusterId,
    ringSize: placement.ringSize,
    timeoutMs: settings.timeoutMs,
  };
  const sessions = new Set<Session>();
  const server = createServer((socket) => {
    const session = new Session(socket.unref(), cluster, greeting);
    sessions.add(session);
    socket.on('close', () => sessions.delete(session));
  }).unref();
  const dir = await canonical(given);
  try {
    const { address, temporary } = await privateAddress(dir);
    shutdown.once(() => {
      // The socket's file must be gone before the lock is, or its removal could hit the next owner's.
      server.close();
      if (temporary) rm(temporary, { recursive: true, force: true }).catch(() => {});
      const endAll = (): void => sessions.forEach((session) => session.end());
      lifecycle.closed.then(endAll, endAll);
    });
    await once(server.listen({ path: address, exclusive: true }), 'listening');
    // A connection that cannot be accepted, as for lack of descriptors, fails only its client.
    server.on('error', () => {});
    await writeHolder(dir, { isShared: true, address });
  } catch (cause) {
    throw new RingdexError('IO_ERROR', `${dir} cannot be shared: ${messageOf(cause)}`, { cause });
  }
}

/** An address that other users cannot open. It is in the cluster's directory if it can be, as services may not share /tmp. */
async function privateAddress(dir: string): Promise<{ address: string; temporary?: string }> {
  // By default a named pipe lets only its owner and administrators write to it.
  if (process.platform === 'win32') return { address: `\\\\?\\pipe\\ringdex-${randomUUID()}` };
  const address = join(dir, SHARE_DIR, 'socket');
  if (Buffer.byteLength(address) <= SOCKET_PATH_BYTES_MAX) {
    await mkdir(join(dir, SHARE_DIR), { mode: 0o700 });
    return { address };
  }
  const temporary = await mkdtemp(join(tmpdir(), 'ringdex-share-'));
  return { address: join(temporary, 'socket'), temporary };
}
