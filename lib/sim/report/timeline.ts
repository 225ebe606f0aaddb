import { hasFailed } from '../failures.js';
import type { RecordedEvent } from '../history.js';
import { type Markup, markup } from './markup.js';
import { type Band, label, plot, rule, xOf } from './scale.js';
import type { Survey } from './survey.js';
import { type Call, clip, count, duration, headingOf, visible } from './words.js';

const LANE = 24;
const CHARACTER_WIDTH = 5.6;
const ROW = 13;
const ROWS_MAX = 4;
const TRANSFER_HEIGHT = 5;
/** Topics that are drawn as named bars. Any other, but for a transfer, is a mark across the lane. */
const BARS = new Set(['phase', 'down', 'fault']);

/** One item for each spot, the last winning: what a long run draws is bounded by pixels, not by calls. */
function thin<Item>(items: readonly Item[], spotOf: (item: Item) => string | number): Item[] {
  return [...new Map(items.map((item) => [spotOf(item), item])).values()];
}

function renderEvent(event: RecordedEvent, y: number, height: number, endMs: number): Markup {
  const x = xOf(event.startMs, endMs);
  const width = Math.max(2.5, xOf(event.endMs, endMs) - x);
  const lasted = event.endMs > event.startMs ? ` for ${duration(event.endMs - event.startMs)}` : '';
  const hits = event.hits === undefined ? '' : `, hits: ${count(event.hits)}`;
  const [word = ''] = event.label.split(' ');
  const fits = height > 10 && width > word.length * CHARACTER_WIDTH + 6;
  return markup`<g class="${event.topic}"><rect x="${x}" y="${y}" width="${width}" height="${height}" rx="2">
    <title>${clip(visible(event.label), 300)}\nat ${duration(event.startMs)}${lasted}${hits}</title></rect>
    ${fits && markup`<text x="${x + 3}" y="${y + height / 2 + 3.5}">${word}</text>`}</g>`;
}

/** Puts each bar in the first row that is free, so that faults in force together are all seen. */
function rowsOf(bars: readonly RecordedEvent[]): number[] {
  const busyUntil: number[] = [];
  return bars.map(({ startMs, endMs }) => {
    const free = busyUntil.findIndex((ms) => ms <= startMs);
    const row = free >= 0 ? free : Math.min(busyUntil.length, ROWS_MAX - 1);
    busyUntil[row] = Math.max(endMs, busyUntil[row] ?? 0);
    return row;
  });
}

function eventLane(name: string, events: readonly RecordedEvent[], endMs: number): Band {
  const pixel = (ms: number): number => Math.round(xOf(ms, endMs) / 2);
  const drawn = thin(events, (event) => `${event.topic} ${pixel(event.startMs)} ${pixel(event.endMs)}`);
  const bars = drawn.filter(({ topic }) => BARS.has(topic));
  const rows = rowsOf(bars);
  const floor = 3 + (Math.max(0, ...rows) + 1) * ROW;
  const height = floor + TRANSFER_HEIGHT + 3;
  const marks = drawn.filter(({ topic }) => !BARS.has(topic) && topic !== 'transfer');
  const transfers = drawn.filter(({ topic }) => topic === 'transfer');
  const content = [
    label(clip(name, 12), height / 2),
    rule(height),
    bars.map((event, place) => renderEvent(event, 3 + rows[place]! * ROW, ROW - 1, endMs)),
    transfers.map((event) => renderEvent(event, floor, TRANSFER_HEIGHT, endMs)),
    marks.map((event) => renderEvent(event, 1, height - 2, endMs)),
  ];
  return { height, content };
}

const STATES = ['answered', 'failed', 'anomalous'];

function callLane(kind: string, { calls, endMs, witnesses }: Survey): Band {
  const stateOf = (call: Call): number => (witnesses.has(call.id) ? 2 : Number(hasFailed(call)));
  const worstLast = calls.filter((call) => call.kind === kind).sort((one, other) => stateOf(one) - stateOf(other));
  const marks = thin(worstLast, ({ startMs = 0 }) => Math.round(xOf(startMs, endMs) / 2))
    .sort((one, other) => stateOf(one) - stateOf(other))
    .map((call) => {
      const x = xOf(call.startMs ?? 0, endMs);
      const lasted = xOf(call.endMs ?? 0, endMs) - x;
      const inset = [7, 5, 2][stateOf(call)]!;
      return markup`<a href="#call-${call.id}" tabindex="-1"><g class="${STATES[stateOf(call)]}">
        <rect x="${x}" y="${inset}" width="${stateOf(call) ? 3 : 2}" height="${LANE - 2 * inset}"/>
        ${lasted > 3 && markup`<rect x="${x}" y="${LANE / 2 - 0.5}" width="${lasted}" height="1"/>`}
        </g><title>#${call.id} ${clip(headingOf(call), 120)}</title></a>`;
    });
  return { height: LANE, content: [label(kind, LANE / 2), rule(LANE), marks] };
}

export function renderTimeline(run: Survey): Markup {
  const lane = (name: string, belongs: (event: RecordedEvent) => boolean): Band =>
    eventLane(name, run.events.filter(belongs), run.endMs);
  const kinds = [...new Set(run.calls.map(({ kind }) => kind))].sort();
  const bands = [
    lane('phase', ({ topic }) => topic === 'phase'),
    lane('cluster', ({ topic, nodes }) => topic !== 'phase' && nodes.length === 0),
    ...run.nodes.map((node) => lane(node, ({ nodes }) => nodes.includes(node))),
    { height: 8, content: rule(8) },
    ...kinds.map((kind) => callLane(kind, run)),
  ];
  return plot('Timeline', bands, run.endMs);
}
