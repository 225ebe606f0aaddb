import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string): string => fileURLToPath(new URL(`lib/${path}`, import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^ringdex$/, replacement: source('ringdex.ts') },
      { find: /^ringdex\/(\w+)$/, replacement: source('$1/$1.ts') },
    ],
  },
  test: { include: ['test/**/*.test.ts', 'examples/**/*.test.ts'], testTimeout: 60_000, hookTimeout: 120_000 },
});
