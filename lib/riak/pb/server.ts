import { createServer, type Server } from 'node:net';
import { limits } from '../../util/limits.js';
import type { Service } from '../service/service.js';
import { Connection } from './connection.js';
import type { FrameBudget } from './frames.js';

/**
 * Not yet listening. Destroying one of its sockets cancels that client's query.
 * `budget` bounds what the frames of all connections hold together while they arrive.
 */
export function createPbServer(
  service: Service,
  budget: FrameBudget = { bytesFree: 8 * limits.frameBytesMax },
): Server {
  return createServer({ allowHalfOpen: true, noDelay: true, keepAlive: true }, (socket) => {
    service.counters.add('pbc_connects');
    new Connection(socket, service, budget).start();
  });
}
