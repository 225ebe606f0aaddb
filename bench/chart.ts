import type { Table } from './suite.js';

const [panelWidth, labelWidth, barWidthMax, rowHeight, headHeight, margin] = [290, 115, 115, 20, 30, 12];
const panelsAcross = 3;

/** An SVG with one panel of bars for each column after the first, which names the rows. */
export function toChart({ title, rows }: Table): string {
  const [nameColumn = '', ...columns] = Object.keys(rows[0] ?? {});
  const panelHeight = headHeight + rows.length * rowHeight + margin;
  const panels = columns.map((column, at) => {
    const values = rows.map((row) => Number(row[column]));
    // Each scale is logarithmic, from a third of its least value.
    const base = Math.min(...values) / 3;
    const bars = values.map((value, line) => {
      const name = String(rows[line]![nameColumn]);
      const width = Math.round((barWidthMax * Math.log(value / base)) / Math.log(Math.max(...values) / base));
      const y = headHeight + line * rowHeight;
      const fill = name.startsWith('ringdex') ? '#0969da' : '#afb8c1';
      return `<text y="${y + 11}">${escaped(name)}</text>
<rect x="${labelWidth}" y="${y}" width="${width}" height="14" fill="${fill}"/>
<text x="${labelWidth + width + 5}" y="${y + 11}">${value.toLocaleString('en', { maximumSignificantDigits: 3 })}</text>`;
    });
    const [x, y] = [
      margin + (at % panelsAcross) * panelWidth,
      headHeight + Math.floor(at / panelsAcross) * panelHeight,
    ];
    const heading = `${column}, ${column.endsWith('/s') ? 'more' : 'less'} is better`;
    return `<g transform="translate(${x} ${y})"><text y="20" font-weight="bold">${escaped(heading)}</text>\n${bars.join('\n')}</g>`;
  });
  const width = panelsAcross * panelWidth + 2 * margin;
  const height = headHeight + Math.ceil(columns.length / panelsAcross) * panelHeight;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="${margin}" y="22" font-size="14">${escaped(title)}, on logarithmic scales</text>
${panels.join('\n')}
</svg>
`;
}

function escaped(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
}
