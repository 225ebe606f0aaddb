import { type Content, type Markup, markup } from './markup.js';
import { duration } from './words.js';

/** The timeline and the charts under it share one axis of time. */
export const LEFT = 84;
export const RIGHT = 890;

export function xOf(ms: number, endMs: number): number {
  return LEFT + (ms / endMs) * (RIGHT - LEFT);
}

export interface Band {
  readonly height: number;
  readonly content: Content;
}

export function label(text: string, y: number): Markup {
  return markup`<text class="label" x="${LEFT - 8}" y="${y + 4}">${text}</text>`;
}

export function rule(y: number): Markup {
  return markup`<path class="rule" d="M${LEFT} ${y}H${RIGHT}"/>`;
}

/** Stacks bands over a grid of round times, with a cursor that the page's script moves. */
export function plot(name: string, bands: readonly Band[], endMs: number): Markup {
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
