// The report's SVG figures: the timeline, the charts of availability and latency, and the ring.
import type { Call } from '../checker/validate.js';
import { hasFailed } from '../errors.js';
import type { RecordedEvent } from '../history.js';
import { type Fragment, type Markup, markup } from './markup.js';
import { colorOf, type RunView } from './view.js';
import { clip, count, duration, headingOf, visible } from './words.js';

/** The timeline and the charts under it share one axis of time. */
const LEFT = 84;
const RIGHT = 890;

export function xOf(ms: number, endMs: number): number {
  return LEFT + (ms / endMs) * (RIGHT - LEFT);
}

export interface Band {
  readonly height: number;
  readonly content: Fragment;
}

function label(text: string, y: number): Markup {
  return markup`<text class="label" x="${LEFT - 8}" y="${y + 4}">${text}</text>`;
}

function rule(y: number): Markup {
  return markup`<path class="rule" d="M${LEFT} ${y}H${RIGHT}"/>`;
}

/** Stacks bands over a grid of round times, with a cursor that the page's script moves. */
function plot(name: string, bands: readonly Band[], endMs: number): Markup {
  let bottom = 0;
  const stacked = bands.map(({ height, content }) => {
    bottom += height;
    return markup`<g transform="translate(0 ${bottom - height})">${content}</g>`;
  });
  const power = 10 ** Math.floor(Math.log10(endMs / 10));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => endMs / size <= 10) ?? endMs;
  const ticks = Array.from({ length: Math.floor(endMs / step) + 1 }, (_, tick) => {
    const x = xOf(tick * step, endMs);
    return markup`<path class="rule" d="M${x} 0V${bottom}"/>
      <text class="tick" x="${x}" y="${bottom + 14}">${duration(tick * step)}</text>`;
  });
  return markup`<svg class="plot" viewBox="0 0 ${RIGHT + 20} ${bottom + 20}" role="group" aria-label="${name}">
    ${ticks}${stacked}<path class="cursor" d="M0 0V${bottom}" visibility="hidden"/></svg>`;
}

const LANE_HEIGHT = 24;
const CHARACTER_WIDTH = 5.6;
const ROW = 13;
const ROWS_MAX = 4;
const TRANSFER_HEIGHT = 5;
/** Topics that are drawn as named bars. Any other, but for a transfer, is a mark across the lane. */
const BARS = new Set(['phase', 'down', 'fault']);

/** Keeps only the last item for each spot, so that the size of a figure is bounded by pixels and not by calls. */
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
    bars.map((event, position) => renderEvent(event, 3 + rows[position]! * ROW, ROW - 1, endMs)),
    transfers.map((event) => renderEvent(event, floor, TRANSFER_HEIGHT, endMs)),
    marks.map((event) => renderEvent(event, 1, height - 2, endMs)),
  ];
  return { height, content };
}

const STATES = ['answered', 'failed', 'anomalous'];

function callLane(kind: string, { calls, endMs, anomalous }: RunView): Band {
  const stateOf = (call: Call): number => (anomalous.has(call.id) ? 2 : Number(hasFailed(call)));
  const worstLast = calls.filter((call) => call.kind === kind).sort((one, other) => stateOf(one) - stateOf(other));
  const marks = thin(worstLast, ({ startMs = 0 }) => Math.round(xOf(startMs, endMs) / 2))
    .sort((one, other) => stateOf(one) - stateOf(other))
    .map((call) => {
      const x = xOf(call.startMs ?? 0, endMs);
      const lasted = xOf(call.endMs ?? 0, endMs) - x;
      const inset = [7, 5, 2][stateOf(call)]!;
      return markup`<a href="#call-${call.id}" tabindex="-1"><g class="${STATES[stateOf(call)]}">
        <rect x="${x}" y="${inset}" width="${stateOf(call) ? 3 : 2}" height="${LANE_HEIGHT - 2 * inset}"/>
        ${lasted > 3 && markup`<rect x="${x}" y="${LANE_HEIGHT / 2 - 0.5}" width="${lasted}" height="1"/>`}
        </g><title>#${call.id} ${clip(headingOf(call), 120)}</title></a>`;
    });
  return { height: LANE_HEIGHT, content: [label(kind, LANE_HEIGHT / 2), rule(LANE_HEIGHT), marks] };
}

export function renderTimeline(run: RunView): Markup {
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

const SLICES = 80;
const WIDTH = (RIGHT - LEFT) / SLICES;

/** The calls that began in each slice of time. Inspections bypass the network, so they say nothing of service. */
function slice({ calls, endMs }: RunView): Call[][] {
  const slices = Array.from({ length: SLICES }, (): Call[] => []);
  for (const call of calls) {
    if (call.kind !== 'inspect')
      slices[Math.min(SLICES - 1, Math.floor(((call.startMs ?? 0) / endMs) * SLICES))]?.push(call);
  }
  return slices;
}

function availability(slices: readonly Call[][]): Band {
  const [top, height] = [8, 48];
  const bars = slices.map((calls, position) => {
    if (calls.length === 0) return false;
    const failed = calls.filter(hasFailed).length;
    const lost = (failed / calls.length) * height;
    const x = LEFT + position * WIDTH;
    return markup`<g><title>${count(calls.length - failed)} of ${count(calls.length)} calls answered</title>
      <rect class="failed" x="${x}" y="${top}" width="${WIDTH - 1}" height="${lost}"/>
      <rect class="answered" x="${x}" y="${top + lost}" width="${WIDTH - 1}" height="${height - lost}"/></g>`;
  });
  const axis = [label('100%', top), label('answered', top + height / 2), label('0%', top + height), rule(top + height)];
  return { height: top + height + 14, content: [axis, bars] };
}

/** Latency is drawn on a log scale from 1 ms, since a timeout takes a thousand times as long as an answer. */
function latency(slices: readonly Call[][]): Band {
  const [top, height] = [8, 80];
  const sorted = slices.map((calls) =>
    calls.map(({ startMs = 0, endMs = startMs }) => endMs - startMs).sort((one, other) => one - other),
  );
  const decades = Math.ceil(Math.log10(Math.max(10, ...sorted.map((times) => times.at(-1) ?? 0))));
  const yOf = (ms: number): number => top + height * (1 - Math.log10(Math.max(1, ms)) / decades);
  const axis = Array.from({ length: decades + 1 }, (_, power) => [
    label(duration(10 ** power), yOf(10 ** power)),
    rule(yOf(10 ** power)),
  ]);
  const marks = sorted.map((times, position) => {
    if (times.length === 0) return false;
    const [median, slowest] = [times[times.length >> 1]!, times.at(-1)!];
    const x = LEFT + (position + 0.5) * WIDTH;
    return markup`<g><title>median ${duration(median)}, slowest ${duration(slowest)}</title>
      <path class="stem" d="M${x} ${yOf(median)}V${yOf(slowest)}"/>
      <circle class="slowest" cx="${x}" cy="${yOf(slowest)}" r="2.5"/>
      <circle class="median" cx="${x}" cy="${yOf(median)}" r="2.5"/></g>`;
  });
  return { height: top + height + 4, content: [axis, marks] };
}

export function renderCharts(run: RunView): Markup {
  const slices = slice(run);
  return plot('Availability and latency', [availability(slices), latency(slices)], run.endMs);
}

const OUTER = 100;
const INNER = 70;
const LABELS_MAX = 32;

function pointAt(turns: number, radius: number): [x: number, y: number] {
  return [radius * Math.sin(2 * Math.PI * turns), -radius * Math.cos(2 * Math.PI * turns)];
}

function renderVnode(vnode: number, size: number, owner: number): Markup {
  const gap = Math.min(0.002, 0.1 / size);
  const [from, to] = [vnode / size + gap, (vnode + 1) / size - gap];
  const at = (turns: number, radius: number): string =>
    pointAt(turns, radius)
      .map((coordinate) => coordinate.toFixed(2))
      .join(' ');
  const outer = `M${at(from, OUTER)}A${OUTER} ${OUTER} 0 0 1 ${at(to, OUTER)}`;
  const inner = `L${at(to, INNER)}A${INNER} ${INNER} 0 0 0 ${at(from, INNER)}Z`;
  const [x, y] = pointAt((vnode + 0.5) / size, OUTER + 10);
  const isLabelled = vnode % Math.ceil(size / LABELS_MAX) === 0;
  return markup`<path data-vnode="${vnode}" d="${outer}${inner}" fill="${colorOf(owner)}"><title></title></path>
    ${isLabelled && markup`<text x="${x}" y="${y + 3}">${vnode}</text>`}`;
}

/** The ring as the run began. The page's script repaints it for the chosen call. */
export function renderRing({ rings, nodes }: RunView): Markup {
  const owners = rings[0]?.owners ?? [];
  const legend = nodes.map(
    (node, position) => markup`<li data-node="${position}">
      <svg viewBox="0 0 1 1"><rect width="1" height="1" fill="${colorOf(position)}"/></svg>${node} <small></small></li>`,
  );
  return markup`<div class="ring">
    <svg id="ring" viewBox="-122 -122 244 244" role="img" aria-label="The ring, its owners and the vnodes asked">
      ${owners.map((owner, vnode) => renderVnode(vnode, owners.length, owner))}
      <text id="cover" y="2">${owners.length}</text><text id="cover-note" y="20">vnodes</text>
    </svg>
    <ul id="owners">${legend}</ul>
  </div>`;
}
