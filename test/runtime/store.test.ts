import { openDirectory } from '../../lib/runtime/directory.js';
import { MemoryDisk } from '../../lib/runtime/memory-disk.js';
import { tempDir } from '../support/clusters.js';
import { describeStoreContract } from './store-contract.js';

describeStoreContract('classic-level', () =>
  openDirectory(tempDir(), { nodeDirs: {}, timeoutMs: 5000, vet() {}, storeBytes: () => 1 << 20 }),
);
describeStoreContract('memory-level', () => new MemoryDisk());
