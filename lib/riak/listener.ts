import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import { messageOf, RingdexError } from '../util/errors.js';
import { limits } from '../util/limits.js';

export interface Listener {
  readonly address: string;
  readonly port: number;
  /** Frees the port and drops every connection. */
  close(): Promise<void>;
}

export async function listen(server: Server, protocol: string, host: string, port: number): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.maxConnections = limits.connectionsMax;
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });
  try {
    await once(server.listen({ host, port }), 'listening');
  } catch (cause) {
    const isTaken = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE';
    const reason = isTaken ? 'it is already in use' : messageOf(cause);
    const message = `cannot serve ${protocol} on port ${port} of ${host}: ${reason}`;
    throw new RingdexError(isTaken ? 'LOCKED' : 'INVALID_ARGUMENT', message, { cause });
  }
  // From here an error is a failed accept, as when descriptors run out. It costs that connection, not the process.
  server.on('error', (error) => process.emitWarning(`ringdex could not accept a connection: ${error.message}`));
  const bound = server.address() as AddressInfo;
  return {
    address: bound.address,
    port: bound.port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}
