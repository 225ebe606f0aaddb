// The report's charts of availability and latency.
import type { Call } from '../checker/validate.js';
import { hasFailed } from '../errors.js';
import { type Markup, markup } from './markup.js';
import { type Band, percent, plot, rule } from './plot.js';
import type { RunView } from './view.js';
import { count, duration } from './words.js';

const SLICES = 100;

/** The calls that were under way in each slice of time. Inspections bypass the network, so they say nothing of service. */
function slice({ calls, endMs }: RunView): Call[][] {
  const slices = Array.from({ length: SLICES }, (): Call[] => []);
  const sliceAt = (ms = 0): number => Math.min(SLICES - 1, Math.floor((ms / endMs) * SLICES));
  for (const call of calls.filter(({ kind }) => kind !== 'inspect')) {
    for (let at = sliceAt(call.startMs); at <= sliceAt(call.endMs ?? call.startMs); at++) slices[at]?.push(call);
  }
  return slices;
}

function availability(slices: readonly Call[][]): Band {
  const [top, height] = [8, 48];
  const width = percent(0.9 / SLICES);
  const bars = slices.map((calls, at) => {
    if (calls.length === 0) return false;
    const failed = calls.filter(hasFailed).length;
    const [x, lost] = [percent(at / SLICES), (failed / calls.length) * height];
    return markup`<g class="slice"><title>${count(calls.length - failed)} of ${count(calls.length)} calls answered</title>
      <rect class="failed" x="${x}" y="${top}" width="${width}" height="${lost}"/>
      <rect class="answered" x="${x}" y="${top + lost}" width="${width}" height="${height - lost}"/></g>`;
  });
  const labels = [
    ['100%', top],
    ['answered', top + height / 2],
    ['0%', top + height],
  ] as const;
  return { height: top + height + 14, labels, content: [rule(top + height), bars] };
}

/** Latency is drawn on a log scale from 1 ms, since a timeout takes a thousand times as long as an answer. */
function latency(slices: readonly Call[][]): Band {
  const [top, height] = [8, 80];
  const sorted = slices.map((calls) =>
    calls.map(({ startMs = 0, endMs = startMs }) => endMs - startMs).sort((one, other) => one - other),
  );
  const decades = Math.ceil(Math.log10(Math.max(10, ...sorted.map((times) => times.at(-1) ?? 0))));
  const yOf = (ms: number): number => top + height * (1 - Math.log10(Math.max(1, ms)) / decades);
  const labels = Array.from({ length: decades + 1 }, (_, power) => [duration(10 ** power), yOf(10 ** power)] as const);
  const marks = sorted.map((times, at) => {
    if (times.length === 0) return false;
    const [median, slowest] = [times[times.length >> 1]!, times.at(-1)!];
    const x = percent((at + 0.5) / SLICES);
    return markup`<g><title>median ${duration(median)}, slowest ${duration(slowest)}</title>
      <line class="stem" x1="${x}" x2="${x}" y1="${yOf(median)}" y2="${yOf(slowest)}"/>
      <circle class="slowest" cx="${x}" cy="${yOf(slowest)}" r="2.5"/>
      <circle class="median" cx="${x}" cy="${yOf(median)}" r="2.5"/></g>`;
  });
  return { height: top + height + 4, labels, content: [labels.map(([, y]) => rule(y)), marks] };
}

export function renderCharts(run: RunView): Markup {
  const slices = slice(run);
  return plot('Availability and latency', [availability(slices), latency(slices)]);
}
