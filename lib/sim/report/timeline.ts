// The report's timeline: a lane of events for each node, and a lane for each kind of call.
import type { RecordedEvent } from '../history.js';
import { type Markup, markup } from './markup.js';
import { type Band, percent, plot, rule } from './plot.js';
import type { RunView } from './view.js';
import { clip, describeEvent } from './words.js';

const LANE_HEIGHT = 24;
const ROW = 15;
const ROWS_MAX = 6;
const TRANSFER_HEIGHT = 5;
/** The share of the run that a label is taken to need, when events are put in rows. */
const LABEL_SHARE = 0.06;

/** An event with its place in the list of events. */
type Numbered = readonly [number: number, event: RecordedEvent];

function renderEvent([number, event]: Numbered, y: number, height: number, endMs: number): Markup {
  const [x, width] = [percent(event.startMs / endMs), percent((event.endMs - event.startMs) / endMs)];
  const isTransfer = event.topic === 'transfer';
  const word = markup`<text x="4" y="${height / 2 + 4}">${event.label.split(' ')[0]}</text>`;
  // A phase's label is cut off where the phase ends. Any other may run on past a short event.
  return markup`<a href="#event-${number}" class="${event.topic}${event.hits === 0 && ' idle'}" tabindex="-1">
    <title>${clip(describeEvent(event), 400)}</title>
    <svg class="bar" x="${x}" y="${y}" width="${event.topic === 'phase' ? width : '100%'}" height="${height}">
      <rect width="${event.topic === 'phase' ? '100%' : width}" height="${height}" rx="2"/><rect width="2.5" height="${height}"/>
      ${!isTransfer && word}</svg></a>`;
}

/** Puts each event in the first row that is free, so that faults in force together are all seen. */
function rowsOf(events: readonly Numbered[], runMs: number): number[] {
  const busyUntil: number[] = [];
  return events.map(([, { topic, startMs, endMs }], at) => {
    const free = busyUntil.findIndex((ms) => ms <= startMs);
    const row = free >= 0 ? free : busyUntil.length < ROWS_MAX ? busyUntil.length : at % ROWS_MAX;
    busyUntil[row] = Math.max(endMs, topic === 'phase' ? 0 : startMs + LABEL_SHARE * runMs, busyUntil[row] ?? 0);
    return row;
  });
}

function eventLane(name: string, events: readonly Numbered[], endMs: number): Band {
  const transfers = events.filter(([, { topic }]) => topic === 'transfer');
  const bars = events.filter(([, { topic }]) => topic !== 'transfer');
  const rows = rowsOf(bars, endMs);
  const floor = 3 + (rows.reduce((most, row) => Math.max(most, row), 0) + 1) * ROW;
  const height = floor + TRANSFER_HEIGHT + 3;
  const content = [
    rule(height),
    bars.map((event, at) => renderEvent(event, 3 + rows[at]! * ROW, ROW - 1, endMs)),
    transfers.map((event) => renderEvent(event, floor, TRANSFER_HEIGHT, endMs)),
  ];
  return { height, labels: [[clip(name, 9), height / 2]], content };
}

/** The page's script fills the lane with the calls that are in view. */
function callLane(kind: string): Band {
  const content = [rule(LANE_HEIGHT), markup`<g data-kind="${kind}"></g>`];
  return { height: LANE_HEIGHT, labels: [[kind, LANE_HEIGHT / 2]], content };
}

export function renderTimeline({ events, nodes, calls, endMs }: RunView): Markup {
  const lane = (name: string, belongs: (event: RecordedEvent) => boolean): Band =>
    eventLane(
      name,
      [...events.entries()].filter(([, event]) => belongs(event)),
      endMs,
    );
  return plot('Timeline', [
    lane('phase', ({ topic }) => topic === 'phase'),
    lane('cluster', (event) => event.topic !== 'phase' && event.nodes.length === 0),
    ...nodes.map((node) => lane(node, (event) => event.nodes.includes(node))),
    { height: 8, labels: [], content: rule(8) },
    ...[...new Set(calls.map(({ kind }) => kind))].sort().map(callLane),
  ]);
}
