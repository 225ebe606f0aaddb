// A cell is a path down a quadtree over longitude and latitude: one digit a level, so a cell is a prefix of those in it.
// The grid is planar, like the edges of GeoJSON polygons, so a covering never misses a point that the exact test takes.
import { polygonsOf } from './geometry.js';
import { type Box, boxAround } from './measure.js';
import type { Position, Region } from './types.js';

export type Cell = string;

/** At this level a cell is about a metre across. */
const POINT_LEVEL = 24;
/** Regions use only these levels, so that finding the regions around a point takes few reads. */
export const REGION_LEVELS = [0, 2, 4, 6, 8, 10, 12, 14, 16];
const ALL_LEVELS = Array.from({ length: POINT_LEVEL + 1 }, (_, level) => level);
const CELLS_PER_BOX_MAX = 12;
const BOXES_MAX = 8;

/** The column and row, at the finest level. */
function gridOf(lng: number, lat: number): [x: number, y: number] {
  const side = 2 ** POINT_LEVEL;
  return [
    Math.min(side - 1, Math.floor(((lng + 180) / 360) * side)),
    Math.min(side - 1, Math.floor(((lat + 90) / 180) * side)),
  ];
}

function cellAt(x: number, y: number, level: number): Cell {
  let cell = '';
  for (let bit = level - 1; bit >= 0; bit--) cell += ((x >> bit) & 1) + 2 * ((y >> bit) & 1);
  return cell;
}

/** A point's cell. Points on the antimeridian or at a pole have several longitudes, and are filed under -180. */
export function cellOf([lng, lat]: Position): Cell {
  return cellAt(...gridOf(lng === 180 || Math.abs(lat!) === 90 ? -180 : lng!, lat!), POINT_LEVEL);
}

function coverBox({ west, south, east, north }: Box, levels: readonly number[]): Cell[] {
  const corners = [...gridOf(west, south), ...gridOf(east, north)];
  const at = (level: number): number[] => corners.map((step) => step >> (POINT_LEVEL - level));
  const countOf = ([x1, y1, x2, y2]: number[]): number => (x2! - x1! + 1) * (y2! - y1! + 1);
  const level = levels.findLast((one) => countOf(at(one)) <= CELLS_PER_BOX_MAX)!;
  const [x1, y1, x2, y2] = at(level) as [number, number, number, number];
  const cells: Cell[] = [];
  for (let x = x1; x <= x2; x++) for (let y = y1; y <= y2; y++) cells.push(cellAt(x, y, level));
  return cells;
}

/** Ascending cells, none within another, that hold every point in the boxes. */
export function coverBoxes(boxes: readonly Box[], levels: readonly number[] = ALL_LEVELS): Cell[] {
  const filed = boxes.flatMap((box) => [
    box,
    ...(box.east === 180 ? [{ ...box, west: -180, east: -180 }] : []),
    ...[box.south, box.north]
      .filter((lat) => Math.abs(lat) === 90)
      .map((lat) => ({ west: -180, east: -180, south: lat, north: lat })),
  ]);
  const cells: Cell[] = [];
  for (const cell of filed.flatMap((box) => coverBox(box, levels)).sort()) {
    if (cells.length === 0 || !cell.startsWith(cells.at(-1)!)) cells.push(cell);
  }
  return cells;
}

export function boxesOfRegion(region: Region): Box[] {
  const outlines = polygonsOf(region).map((rings) => rings.flat());
  return outlines.length > BOXES_MAX ? [boxAround(outlines.flat())] : outlines.map(boxAround);
}
