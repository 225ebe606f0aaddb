import { hasFailed } from '../failures.js';
import { type Markup, markup } from './markup.js';
import { type Band, LEFT, label, plot, RIGHT, rule } from './scale.js';
import type { Survey } from './survey.js';
import { type Call, count, duration } from './words.js';

const SLICES = 80;
const WIDTH = (RIGHT - LEFT) / SLICES;

/** The calls that began in each slice of time. Inspections bypass the network, so they say nothing of service. */
function slice({ calls, endMs }: Survey): Call[][] {
  const slices = Array.from({ length: SLICES }, (): Call[] => []);
  for (const call of calls) {
    if (call.kind !== 'inspect')
      slices[Math.min(SLICES - 1, Math.floor(((call.startMs ?? 0) / endMs) * SLICES))]?.push(call);
  }
  return slices;
}

function availability(slices: readonly Call[][]): Band {
  const [top, height] = [8, 48];
  const bars = slices.map((calls, place) => {
    if (calls.length === 0) return false;
    const failed = calls.filter(hasFailed).length;
    const lost = (failed / calls.length) * height;
    const x = LEFT + place * WIDTH;
    return markup`<g><title>${count(calls.length - failed)} of ${count(calls.length)} calls answered</title>
      <rect class="failed" x="${x}" y="${top}" width="${WIDTH - 1}" height="${lost}"/>
      <rect class="answered" x="${x}" y="${top + lost}" width="${WIDTH - 1}" height="${height - lost}"/></g>`;
  });
  const axis = [label('100%', top), label('answered', top + height / 2), label('0%', top + height), rule(top + height)];
  return { height: top + height + 14, content: [axis, bars] };
}

/** On a log scale from 1 ms, since a timeout takes a thousand times as long as an answer. */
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
  const marks = sorted.map((times, place) => {
    if (times.length === 0) return false;
    const [median, slowest] = [times[times.length >> 1]!, times.at(-1)!];
    const x = LEFT + (place + 0.5) * WIDTH;
    return markup`<g><title>median ${duration(median)}, slowest ${duration(slowest)}</title>
      <path class="stem" d="M${x} ${yOf(median)}V${yOf(slowest)}"/>
      <circle class="slowest" cx="${x}" cy="${yOf(slowest)}" r="2.5"/>
      <circle class="median" cx="${x}" cy="${yOf(median)}" r="2.5"/></g>`;
  });
  return { height: top + height + 4, content: [axis, marks] };
}

export function renderCharts(run: Survey): Markup {
  const slices = slice(run);
  return plot('Availability and latency', [availability(slices), latency(slices)], run.endMs);
}
