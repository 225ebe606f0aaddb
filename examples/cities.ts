// Loads the world's cities into a five-node ring, then queries them while nodes stop and return.
// Usage: npm start [-- DIRECTORY]
import { fileURLToPath } from 'node:url';
import { openCluster, type Sort, type Where } from 'ringdex';
import { type City, loadCities } from './load-cities.js';

const dir = process.argv[2] ?? fileURLToPath(new URL('data', import.meta.url));
const cluster = await openCluster({ dir });
const cities = cluster.bucket<City>('cities');
const millionOrMore = { population: { $gte: 1_000_000 } };

try {
  console.log(`Cities from GeoNames (geonames.org, CC BY 4.0), stored in ${dir}`);
  await cities.createIndex({ country: 1, population: -1 });
  await cities.createIndex({ population: -1 });
  await cities.createIndex({ name: 1 });
  await cities.createIndex('location_geo', { path: 'location' });
  await loadCities(cluster, cities);
  await cluster.settle();
  await showQueries('All five nodes are up.');
  await showTotals();
  await showCitiesNear('Oslo', [10.75, 59.91]);

  await cluster.stop('n2');
  await cluster.stop('n4');
  const rewritten = await addOneResidentToBigCities();
  await showQueries(`Stopped n2 and n4, then gave ${rewritten} big cities one more resident each.`);

  await cluster.start('n2');
  await cluster.start('n4');
  await cluster.settle();
  await showQueries('Started n2 and n4. They have caught up on the writes they missed.');
} finally {
  await cluster.close();
}

/** Moves each city's population entry, but changes none of the counts that the queries show. */
async function addOneResidentToBigCities(): Promise<number> {
  const job = await cities.updateWhere({ where: millionOrMore }, { $inc: { population: 1 } });
  return job.progress().changed;
}

async function showQueries(heading: string): Promise<void> {
  console.log(`\n${heading}`);
  await show('In Norway', { country: 'NO' }, { population: -1 });
  await show('Population 0', { population: 0 }, {});
  await show('Name starts with San ', { name: /^San / }, { name: 1 });
  await show('A million or more', millionOrMore, { population: -1 });
}

async function show(title: string, where: Where<City>, sort: Sort<City>): Promise<void> {
  const count = `${(await cities.count({ where })).toLocaleString('en').padStart(6)} cities`;
  const began = performance.now();
  const { rows, stats } = await cities.query({ where, sort, limit: 3, values: true });
  const ms = performance.now() - began;

  const cost = `${stats.entriesRead} entries and ${stats.objectsRead} objects on ${stats.nodes.join(' ')}`;
  console.log(`  ${title.padEnd(21)}${count}; the first in ${ms.toFixed(1)} ms, from ${cost}`);
  console.log(
    `      ${rows.map(({ value }) => `${value.name} (${value.population.toLocaleString('en')})`).join(', ')}, ...`,
  );
}

/** The index on country and population has all that this needs, so no city is read. */
async function showTotals(): Promise<void> {
  const countries = await cities.aggregate({ groupBy: ['country'], compute: { people: { $sum: 'population' } } });
  const most = countries.toSorted((a, b) => b.people - a.people).slice(0, 3);
  console.log(`\nThe most people in cities, of ${countries.length} countries.`);
  console.log(
    `      ${most.map(({ group, people }) => `${group.country} (${people.toLocaleString('en')})`).join(', ')}`,
  );
}

async function showCitiesNear(name: string, nearest: [longitude: number, latitude: number]): Promise<void> {
  console.log(`\nThe cities nearest to ${name}.`);
  for (const [title, where] of [
    ['Of any size', {}],
    ['A million or more', millionOrMore],
  ] as const) {
    const { rows } = await cities.query({ index: 'location_geo', nearest, where, limit: 3, values: ['name'] });
    console.log(
      `  ${title}\n      ${rows.map(({ value, meters }) => `${value.name} (${Math.round(meters / 1000)} km)`).join(', ')}`,
    );
  }
}
