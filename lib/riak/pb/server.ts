import { createServer, type Server } from 'node:net';
import type { Service } from '../service/service.js';
import { Connection } from './connection.js';

/** Not yet listening. Destroying one of its sockets cancels that client's query. */
export function createPbServer(service: Service): Server {
  return createServer({ allowHalfOpen: true, noDelay: true, keepAlive: true }, (socket) => {
    service.counters.add('pbc_connects');
    new Connection(socket, service).start();
  });
}
