// A program that uses every entry point, for each toolchain to load in its own way.
const ENTRY_POINTS = Object.entries({
  ringdex: 'openCluster, RingdexError',
  'ringdex/client': 'attach, connect',
  'ringdex/coverage': 'planCoverage',
  'ringdex/server': 'serve',
  'ringdex/sim': 'simulate',
});

export const IMPORTS = ENTRY_POINTS.map(([entry, names]) => `import { ${names} } from '${entry}';`).join('\n');
export const REQUIRES = ENTRY_POINTS.map(([entry, names]) => `const { ${names} } = require('${entry}');`).join('\n');

/** Defines `tour`, which resolves to `TOUR_PRINTS` for a cluster in memory and one on disk. */
export const TOUR = `
  async function tour(places = [{ memory: true }, { dir: 'data' }]) {
    const lines = [];
    for (const place of places) {
      const cluster = await openCluster(place);
      await cluster.bucket('users').put('ann', { name: 'Ann' }, { indexes: { age_int: 41 } });
      const server = await serve(cluster, { httpPort: 0, pbPort: 0 });
      const riak = await connect('riak://127.0.0.1:' + server.pbPort, { consistency: 'eventual' });
      const keysIn = async (store) => (await store.bucket('users').query({ index: 'age_int', gte: 18 })).keys;
      const refused = [() => connect(7), () => serve(cluster, 7), () => simulate(7), () => planCoverage(7)];
      const errors = await Promise.all(refused.map((call) => Promise.resolve().then(call).catch((error) => error)));
      const isShared = errors.every((error) => error instanceof RingdexError);
      lines.push([await keysIn(cluster), await keysIn(riak), isShared].join(' '));
      await riak.close();
      await server.close();
      await cluster.close();
    }
    const { anomalies } = await simulate({ seed: 1, scenario: ({ cluster }) => cluster.bucket('b').put('k', 1) });
    lines.push(planCoverage({ ringSize: 64, nVal: 3 }).scans.length + ' ' + anomalies.length);
    return lines.join('\\n');
  }`;

export const TOUR_PRINTS = 'ann ann true\nann ann true\n22 0';

export const tourOf = (header, places?) =>
  `${header}\n${TOUR}\ntour(${JSON.stringify(places) ?? ''}).then(console.log);`;
