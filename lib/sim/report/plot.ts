// What the timeline and the charts share: an axis of time that can be zoomed. Across, everything is placed in percent of
// the run, and down in pixels, so that text keeps its size at any width and zoom.
import { type Fragment, type Markup, markup } from './markup.js';

export interface Band {
  readonly height: number;
  /** The texts at the left, which do not scroll, each with its height in the band. */
  readonly labels: readonly (readonly [text: string, y: number])[];
  readonly content: Fragment;
}

export function percent(share: number): string {
  return `${Number((100 * share).toFixed(4))}%`;
}

export function rule(y: number): Markup {
  return markup`<line class="rule" x2="100%" y1="${y}" y2="${y}"/>`;
}

/** Stacks bands. The page's script draws the ticks and moves the cursor. */
export function plot(name: string, bands: readonly Band[]): Markup {
  let bottom = 0;
  const tops = bands.map(({ height }) => (bottom += height) - height);
  const labels = bands.flatMap((band, at) =>
    band.labels.map(([text, y]) => markup`<text x="62" y="${tops[at]! + y + 4}">${text}</text>`),
  );
  const stacked = bands.map(({ content }, at) => markup`<g transform="translate(0 ${tops[at]})">${content}</g>`);
  return markup`<div class="figure"><svg class="labels" width="68" height="${bottom + 20}">${labels}</svg>
    <div class="scroller" tabindex="0" role="group" aria-label="${name}"><svg class="plot" height="${bottom + 20}">
      <g class="ticks" data-bottom="${bottom}"></g>${stacked}<line class="cursor" y2="${bottom}" visibility="hidden"/>
    </svg></div></div>`;
}
