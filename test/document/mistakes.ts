// Each line under an expect-error comment is a mistake that the compiler must refuse. types.test.ts compiles this file.
// biome-ignore-all format: An expect-error comment covers only the next line.
import type { AnyQuery, Cluster, Expression, Sort, Where } from 'ringdex';
import type { PortableBucket } from 'ringdex/client';

interface Flight {
  origin: string;
  delay: number;
  date: Date;
  cabin?: 'economy' | 'first';
  cancelled: boolean;
  tags: string[];
  plane: { model: string; seats: number; engine: { maker: { name: string } } };
  legs: { to: string; miles: number }[];
  extras: Record<string, number>;
  'logo.svg': string;
}

declare const cluster: Cluster;
declare function same<Expected>(): <Actual extends Expected>(
  value: Actual,
  ...none: Expected extends Actual ? [] : [never]
) => void;
const flights = cluster.bucket<Flight>('flights', { encoding: 'msgpack' });

// where
await flights.query({ where: { origin: 'SFO', delay: { $gt: 15.5 }, date: { $lt: new Date() }, cancelled: false } });
await flights.query({ where: { tags: 'x', 'legs.to': /^S/, 'legs.0.miles': 5, 'plane.engine.maker.name': 'GE' } });
await flights.query({ where: { cabin: null, 'extras.bags': { $in: [1, 2] }, 'logo\\.svg': { $exists: true } } });
await flights.query({
  where: { $or: [{ origin: 'SFO' }, { $and: [{ delay: 0 }, { 'plane.seats': 9 }] }], cancelled: true },
});
await flights.query({ where: { legs: { $elemMatch: { miles: { $gt: 5 } } }, tags: { $all: ['a'], $size: 2 } } });
// @ts-expect-error
await flights.query({ where: { orign: 'SFO' } });
// @ts-expect-error
await flights.query({ where: { origin: 'SFO', 'plane.engine.maker.nme': 'GE' } });
// @ts-expect-error
await flights.query({ where: { 'value.origin': 'SFO' } });
// @ts-expect-error
await flights.query({ where: { delay: '15' } });
// @ts-expect-error
await flights.query({ where: { date: { $gt: '2020-01-01' } } });
// @ts-expect-error
await flights.query({ where: { delay: { $gt: 1, $ltt: 5 } } });
// @ts-expect-error
await flights.query({ where: { cabin: 'frist' } });
// @ts-expect-error
await flights.query({ where: { origin: { $in: ['SFO', 5] } } });
// @ts-expect-error
await flights.query({ where: { origin: 'SFO', $or: [{ delay: 1 }, { dely: 2 }] } });
// @ts-expect-error
await flights.query({ where: { $or: [{ delay: 1 }, { origin: 2 }] } });
// @ts-expect-error
await flights.query({ where: { legs: { $elemMatch: { mils: 5 } } } });
// @ts-expect-error
await flights.count({ where: { delay: /5/ } });
// @ts-expect-error
flights.stream({ index: 'gate_bin', eq: 'A', where: { orign: 'SFO' } });
// @ts-expect-error
await flights.explain({ where: { orign: 'SFO' } });
// @ts-expect-error
await flights.deleteWhere({ where: { orign: 'SFO' } });

// sort and values
const page = await flights.query({
  where: { origin: 'SFO' },
  sort: { date: -1, 'plane.seats': 1 },
  values: ['date', 'plane.model'],
});
same<{ date: Date; plane: { model: string } }>()(page.rows[0]!.value);
// @ts-expect-error
await flights.query({ sort: { dat: -1 } });
// @ts-expect-error
await flights.query({ sort: { date: 'desc' } });
// @ts-expect-error
await flights.query({ where: { origin: 'SFO' }, values: ['delay', 'plane.modle'] });
// @ts-expect-error
console.log((await flights.query({ index: 'gate_bin', sort: { date: 1 } })).rows[0]!.term);
same<number>()(
  (await flights.query({ index: 'at_geo', nearest: [10, 59], where: { cancelled: false } })).rows[0]!.meters,
);
same<number>()(
  (
    await flights.query({
      and: [
        { index: 'at_geo', nearest: [10, 59] },
        { index: 'a_int', eq: 1 },
      ],
    })
  ).rows[0]!.meters,
);

// createIndex
await flights.createIndex({ origin: 1, date: -1 }, { include: ['delay'], where: { cancelled: false }, unique: true });
await flights.createIndex('origin_bin', { path: 'origin' });
// @ts-expect-error
await flights.createIndex({ orign: 1 });
// @ts-expect-error
await flights.createIndex({ origin: 2 });
// @ts-expect-error
await flights.createIndex({ origin: 1 }, { include: ['dely'] });
// @ts-expect-error
await flights.createIndex({ origin: 1 }, { where: { cancelled: 'no' } });
// @ts-expect-error
await flights.createIndex('origin_bin', { path: 'orign' });

// aggregate
const [group] = await flights.aggregate({
  where: { delay: { $gte: 0 } },
  groupBy: ['origin', 'cabin'],
  compute: {
    flights: { $count: true },
    mean: { $avg: 'delay' },
    last: { $max: 'date' },
    miles: { $sum: 'legs.miles' },
  },
});
same<[string, 'economy' | 'first' | null]>()([group!.group.origin, group!.group.cabin] as [
  (typeof group & {})['group']['origin'],
  (typeof group & {})['group']['cabin'],
]);
same<number>()(group!.miles);
same<number | null>()(group!.mean);
same<Date | null>()(group!.last);
// @ts-expect-error
console.log(group!.group.delay);
// @ts-expect-error
await flights.aggregate({ groupBy: ['orign'], compute: { n: { $count: true } } });
// @ts-expect-error
await flights.aggregate({ compute: { mean: { $avg: 'dely' } } });
// @ts-expect-error
await flights.aggregate({ compute: { mean: { $avg: 'origin' } } });
// @ts-expect-error
await flights.aggregate({ compute: { mean: { $mean: 'delay' } } });
// @ts-expect-error
await flights.aggregate({ where: { orign: 'SFO' }, compute: { n: { $count: true } } });

// updates
await flights.update('k', {
  $inc: { delay: 1, 'legs.$[].miles': 2 },
  $set: { 'plane.model': 'A320' },
  $unset: ['cabin'],
});
await flights.update('k', {
  $push: { tags: { $each: ['a'] } },
  $pull: { legs: { to: 'SFO' } },
  $max: { date: new Date() },
});
await flights.update('k', (flight) => ({ ...flight, delay: 0 }));
await flights.updateWhere({ where: { origin: 'SFO' } }, { $addToSet: { tags: 'west' }, $set: { 'legs.0.to': 'LAX' } });
// @ts-expect-error
await flights.update('k', { $inc: { dely: 1 } });
// @ts-expect-error
await flights.update('k', { $inc: { origin: 1 } });
// @ts-expect-error
await flights.update('k', { $set: { delay: 'late' } });
// @ts-expect-error
await flights.update('k', { $set: { 'legs.to': 'LAX' } });
// @ts-expect-error
await flights.update('k', { $unset: ['cabbin'] });
// @ts-expect-error
await flights.update('k', { $push: { tags: 5 } });
// @ts-expect-error
await flights.update('k', { $push: { origin: 'SFO' } });
// @ts-expect-error
await flights.updateWhere({ where: { origin: 'SFO' } }, { $min: { delay: '0' } });

// terms
await flights.query({
  and: [{ index: 'gate_bin', eq: 'A' }, { not: { index: 'seats_int', gt: 5 } }, { index: '$key', prefix: 'a' }],
});
// @ts-expect-error
await flights.query({ and: [{ index: 'gate_bin', eq: 'A' }, { index: 'seats_int', eq: '5' }] });
// @ts-expect-error
await flights.query({ or: [{ index: 'gate_bin', eq: 5 }, { index: 'seats_int', eq: 5 }] });
// @ts-expect-error
await flights.query({ not: { and: [{ index: 'seats_int', gte: 'x' }] } });

// Queries that are built apart from their call.
const where: Where<Flight> = { origin: 'SFO', 'plane.seats': { $gt: 5 } };
where.delay = { $gt: 5 };
same<number>()((await flights.putMany([], { onError: (error, item) => console.log(error.code, item.value.origin) })).failed);
const sort: Sort<Flight> = { date: -1 };
await flights.query({ where, sort });
// @ts-expect-error
export const misspelt: Where<Flight> = { orign: 'SFO' };
declare const [path, anyQuery, parts, fields]: [string, AnyQuery, Expression[], Record<string, unknown>];
await flights.query({ where: { [path]: 5 }, sort: { [path]: 1 }, values: [path] });
await flights.query(anyQuery);
await flights.query({ or: parts, where: fields });
declare const patch: Partial<Omit<Flight, 'logo.svg'>>;
await flights.update('k', { $set: patch });

// An untyped bucket takes anything.
const things = cluster.bucket('things');
await things.query({ where: { any: { $gt: 1 }, 'a.b.c': 'x', $or: [{ b: 1 }] }, sort: { z: 1 }, values: ['q.r'] });
await things.update('k', { $push: { a: 1 }, $inc: { b: 1 }, $set: patch, $unset: ['c'] });
await things.createIndex({ a: 1 }, { include: ['b'] });
await things.aggregate({ groupBy: ['a'], compute: { total: { $sum: 'b' } } });
await cluster.bucket<any>('things').query({ where: { 'a.b': 1 }, sort: { c: 1 } });
export const widened: PortableBucket<Flight> = flights;

// Recursive and wide types.
interface Tree {
  name: string;
  children: Tree[];
  parent?: Tree;
}
type Json = string | number | boolean | null | Json[] | { [name: string]: Json };
type Digit = 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9;
type Wide = { [Name in `f${Digit}${Digit}${Digit}`]: number } & { [Name in `link${Digit}${Digit}`]: Wide };
await cluster.bucket<Tree>('trees').query({ where: { 'parent.parent.children.children.parent.children.name': 'x' } });
// @ts-expect-error
await cluster.bucket<Tree>('trees').query({ where: { 'parent.parent.children.children.parent.children.nme': 'x' } });
await cluster.bucket<Json>('json').query({ where: { 'a.b.c': { $gt: 1 } }, sort: { d: 1 } });
await cluster.bucket<Wide>('wide').query({ where: { 'link07.link99.f123': 1 }, sort: { f999: -1 }, values: ['f001'] });
// @ts-expect-error
await cluster.bucket<Wide>('wide').query({ where: { 'link07.link99.f1234': 1 } });
