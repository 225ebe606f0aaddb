// The server's process. Each message closes what is being served, and may name a cluster to serve next.
import { type Cluster, openCluster } from 'ringdex';
import { type Server, serve } from 'ringdex/server';

export interface Order {
  readonly open?: { readonly dir: string; readonly sync: boolean };
}

let cluster: Cluster | undefined;
let server: Server | undefined;

async function obey({ open }: Order): Promise<void> {
  await server?.close();
  await cluster?.close();
  cluster = open && (await openCluster(open));
  server = cluster && (await serve(cluster, { httpPort: 0, pbPort: 0 }));
  process.send!(server?.pbPort ?? 0);
}

process.on('message', (order: Order) => void obey(order));
process.on('disconnect', () => process.exit());
