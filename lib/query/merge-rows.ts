// Comparing two strings costs far more than comparing two numbers. So rows are sorted by a number that holds their first
// few bytes after the prefix that all of them share, and only those that tie on it are compared as strings.
import type { Row } from '../index/term.js';
import { assert } from '../util/errors.js';

/** A double holds this many bits exactly. The low ones are for the row's place in the input, and the rest for its bytes. */
const KEY_BITS = 53;
const WORD_BYTES = 6;

/** Merges lists, each in ascending or descending order and with no row in common, into ascending order. */
export function mergeRows(lists: readonly (readonly Row[])[]): Row[] {
  const rows: Row[] = [];
  for (const list of lists) for (const row of list) rows.push(row);
  if (rows.length < 2) return rows;
  const places = 2 ** (32 - Math.clz32(rows.length));
  const keys = wordsOf(rows, sharedLength(rows[0]!, lists), 2 ** KEY_BITS / places);
  for (let at = 0; at < rows.length; at++) keys[at] = keys[at]! * places + at;
  keys.sort();
  const merged: Row[] = [];
  for (let start = 0, end = 0; start < keys.length; start = end) {
    const base = Math.floor(keys[start]! / places) * places;
    while (end < keys.length && keys[end]! < base + places) merged.push(rows[keys[end++]! - base]!);
    if (end - start > 1) sortTies(merged, start);
  }
  return merged;
}

/** The length of the prefix that all the rows share. What a list's two ends share with `model`, all its rows do. */
function sharedLength(model: Row, lists: readonly (readonly Row[])[]): number {
  let shared = model;
  const narrow = (row: Row): void => {
    let at = 0;
    while (at < shared.length && row.charCodeAt(at) === shared.charCodeAt(at)) at++;
    if (at < shared.length) shared = shared.slice(0, at);
  };
  for (const list of lists) {
    if (list.length > 0) narrow(list[0]!);
    if (list.length > 1) narrow(list.at(-1)!);
  }
  return shared.length;
}

/** For each row an integer below `bound`, such that a greater row never has a smaller one. */
function wordsOf(rows: readonly Row[], from: number, bound: number): Float64Array {
  const words = new Float64Array(rows.length);
  let [least, most] = [Infinity, 0];
  for (let at = 0; at < rows.length; at++) {
    const word = (words[at] = wordAt(rows[at]!, from));
    if (word < least) least = word;
    if (word > most) most = word;
  }
  const scale = Math.min(1, bound / 2 / (most - least));
  for (let at = 0; at < words.length; at++) words[at] = Math.floor((words[at]! - least) * scale);
  return words;
}

/** A few bytes as a number. Those past the end count as zero. */
function wordAt(row: Row, from: number): number {
  let word = 0;
  for (let at = from; at < from + WORD_BYTES; at++) word = word * 256 + (at < row.length ? row.charCodeAt(at) : 0);
  return word;
}

function sortTies(rows: Row[], start: number): void {
  for (const row of rows.splice(start).sort()) {
    assert(row !== rows.at(-1), 'only one replica sends each row');
    rows.push(row);
  }
}
