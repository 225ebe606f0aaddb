// Loads the world's cities into a five-node ring, then queries them while nodes stop and return.
// Usage: npm start [-- DIRECTORY]
import { fileURLToPath } from 'node:url';
import { type AnyQuery, type Condition, type Expression, openCluster, type Query } from 'ringdex';
import { type City, loadCities } from './load-cities.js';

const dir = process.argv[2] ?? fileURLToPath(new URL('data', import.meta.url));
const cluster = await openCluster({ dir });
const cities = cluster.bucket<City>('cities', {
  indexes: (city) => ({
    country_bin: city.country,
    name_bin: city.name,
    population_int: city.population,
    location_geo: city.location,
  }),
});
const millionOrMore = { index: 'population_int', gte: 1_000_000 } as const;

try {
  console.log(`Cities from GeoNames (geonames.org, CC BY 4.0), stored in ${dir}`);
  await loadCities(cluster, cities);
  await cluster.settle();
  await showQueries('All five nodes are up.');
  await showRicherQueries();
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
  const { rows } = await cities.query({ ...millionOrMore, values: true });
  const grown = rows.map(({ key, value }) => ({ key, value: { ...value, population: value.population + 1 } }));
  return (await cities.putMany(grown)).written;
}

async function showQueries(heading: string): Promise<void> {
  console.log(`\n${heading}`);
  await show('In Norway', { index: 'country_bin', eq: 'NO' });
  await show('Population 0', { index: 'population_int', eq: 0 });
  await show('Name starts with São', { index: 'name_bin', prefix: 'São' });
  await show('A million or more', { ...millionOrMore, reverse: true });
}

async function showRicherQueries(): Promise<void> {
  console.log('\nThe vnodes can also join conditions, filter and count.');
  const inCountry = (eq: string): Condition => ({ index: 'country_bin', eq });
  await showNames('Nordic, a million or more', {
    and: [millionOrMore, { or: ['DK', 'FI', 'IS', 'NO', 'SE'].map(inCountry) }],
  });
  await showNames('São, but not in Brazil', { and: [{ index: 'name_bin', prefix: 'São' }, { not: inCountry('BR') }] });
  await showNames('In Norway, ends in "sund"', { ...inCountry('NO'), filter: { 'value.name': /sund$/ } });
  await showNames('Any three in France', { ...inCountry('FR'), order: 'any', limit: 3 });

  const countries = await cities.countByTerm({ index: 'country_bin' });
  const most = countries.toSorted((a, b) => b.count - a.count).slice(0, 3);
  console.log(`  Most cities, of ${countries.length} countries`);
  console.log(`      ${most.map(({ term, count }) => `${term} (${count.toLocaleString('en')})`).join(', ')}`);
}

async function showCitiesNear(name: string, here: [longitude: number, latitude: number]): Promise<void> {
  console.log(`\nCities near ${name}.`);
  const within = (meters: number): Expression => ({ index: 'location_geo', near: here, meters });
  await showNames('Within 50 km', within(50_000));
  await showNames('A million or more, 500 km', { and: [within(500_000), millionOrMore] });
}

async function showNames(title: string, query: AnyQuery): Promise<void> {
  const { rows, stats } = await cities.query({ ...query, values: ['name'] });
  const cost = `${stats.entriesRead.toLocaleString('en')} entries read on ${stats.vnodes.length} of ${cluster.ring.size} vnodes`;
  console.log(`  ${title.padEnd(27)}${String(rows.length).padStart(4)} rows, ${cost}`);
  const names = rows.slice(0, 3).map(({ value }) => value.name);
  console.log(`      ${names.join(', ')}${rows.length > names.length ? ', ...' : ''}`);
}

async function show(title: string, query: Query): Promise<void> {
  const began = performance.now();
  const { rows, keys, stats } = await cities.query(query);
  const ms = performance.now() - began;

  const count = `${rows.length.toLocaleString('en').padStart(6)} rows`;
  const vnodes = `${stats.vnodes.length} of ${cluster.ring.size} vnodes`;
  const nodes = stats.nodes.toSorted().join(' ');
  console.log(`  ${title.padEnd(21)}${count} in ${ms.toFixed(1)} ms, from ${vnodes} on ${nodes}`);

  const first = (await cities.getMany(keys.slice(0, 3)))
    .filter((city) => city !== undefined)
    .map(({ value }) => `${value.name} (${value.population.toLocaleString('en')})`);
  console.log(`      ${first.join(', ')}, ...`);
}
