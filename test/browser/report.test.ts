import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { renderReport, simulate } from 'ringdex/sim';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';

const directory = mkdtempSync(join(tmpdir(), 'ringdex-report-'));
let browser;
let page;
let complaints;
let seeded;

beforeAll(async () => {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  seeded = await simulate({ seed: 7, cluster: { ringSize: 32 } });
});

afterEach(async () => {
  await page.close();
  expect(complaints).toEqual([]);
});

afterAll(async () => {
  await browser?.close();
  rmSync(directory, { recursive: true, force: true });
});

async function open(run) {
  const path = join(directory, 'report.html');
  writeFileSync(path, renderReport(run));
  const { href } = pathToFileURL(path);
  complaints = [];
  page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  page.on('console', (message) => complaints.push(message.text()));
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('request', (request) => request.url() === href || complaints.push(request.url()));
  await page.goto(href);
}

const chosen = (id) => page.locator('#heading', { hasText: new RegExp(`^#${id} `) }).waitFor();
const attributes = (selector, name) =>
  page.$$eval(selector, (all, attribute) => all.map((one) => one.getAttribute(attribute)), name);

test("choosing a query shows its cover, on that moment's owners", async () => {
  await open(seeded);
  const queries = seeded.history.filter(({ kind, vnodes }) => kind === 'query' && vnodes);
  const other = queries.findLast(({ vnodes }) => String(vnodes) !== String(queries[0].vnodes));
  for (const { id, vnodes, endMs } of [other, queries[0]]) {
    await page.fill('#search', `query #${id}`);
    await page.click(`#calls a[href="#call-${id}"]`);
    await chosen(id);
    expect(new Set((await attributes('#ring .asked', 'data-vnode')).map(Number))).toEqual(new Set(vnodes));
    const { owners } = seeded.history.findLast((entry) => entry.owners && entry.startMs <= endMs);
    expect(await page.locator('#ring title').allTextContents()).toEqual(
      owners.map((owner, vnode) => `vnode ${vnode} on ${owner}`),
    );
  }
  await page.click('#later');
  await chosen(seeded.history.find(({ kind, id }) => kind === 'query' && id > queries[0].id).id);
});

test('an anomaly leads to each of its calls', async () => {
  let run;
  for (let seed = 1; seed <= 30 && !run?.anomalies[0]?.calls[1]; seed++)
    run = await simulate({ seed, consistency: 'eventual' });
  await open(run);
  const { calls } = run.anomalies[0];
  await chosen(calls[0]);
  for (const place of [1, 0]) {
    await page.locator('#anomalies li').first().locator('a').nth(place).click();
    await chosen(calls[place]);
    expect(await page.textContent('#heading')).toContain(run.history.find(({ id }) => id === calls[place]).kind);
    expect((await attributes('#anomalies a.chosen', 'href'))[0]).toBe(`#call-${calls[place]}`);
  }
});

test('keys, terms and unknown fields stay text', async () => {
  const text = "</script></title><!--<img src=x onerror='console.log(1)'>&amp;";
  const call = { bucket: text, start: 0, end: 1, startMs: 0, endMs: 5 };
  const history = [
    { kind: 'event', topic: 'ring', label: text, nodes: [text], owners: Array(8).fill(text), startMs: 0, endMs: 0 },
    { ...call, id: 1, kind: 'put', key: text, indexes: { a_bin: [text, Uint8Array.of(0, 255)], b_int: [2n ** 70n] } },
    { ...call, id: 2, kind: 'novel', key: 'a\u202eb', [text]: { depth: 3 } },
  ];
  const anomalies = [{ kind: 'ghost-row', message: text, key: text, calls: [1, 2], vnodes: [0] }];
  await open({ ...seeded, history, anomalies });
  expect(await page.textContent('#anomalies p')).toBe(text);
  expect(await page.textContent('#heading')).toBe(`#1 put ${text} "${text}"`);
  expect(await page.textContent('#fields dd')).toBe(`{a_bin: ["${text}", bytes(00ff)], b_int: [${2n ** 70n}n]}`);
  await page.click('#anomalies a[href="#call-2"]');
  await chosen(2);
  expect(await page.textContent('#heading')).toContain('"a\\u202eb"');
  expect(await page.locator('#fields > *').allTextContents()).toEqual([text, '{depth: 3}']);
  expect(await page.locator('img').count()).toBe(0);
});

test('its policy refuses any other script', async () => {
  await open({ ...seeded, history: [] });
  const refused = page.waitForEvent('console');
  await page.evaluate(() => {
    document.body.append(Object.assign(document.createElement('script'), { textContent: 'document.title = "ran"' }));
  });
  await refused;
  expect(await page.title()).toBe('ringdex: seed 7');
  expect(complaints.splice(0)).toEqual([expect.stringContaining('Content Security Policy')]);
});

test('100,000 calls make a small page, on which any of them can be found', async () => {
  const calls = seeded.history.filter(({ kind }) => kind !== 'event');
  const many = Array.from({ length: 100_000 }, (_, id) => ({
    ...calls[id % calls.length],
    id,
    startMs: id,
    endMs: id + 3,
  }));
  await open({ ...seeded, history: [...seeded.history.filter(({ kind }) => kind === 'event'), ...many] });
  expect(await page.locator('*').count()).toBeLessThan(20_000);
  await page.fill('#search', '#99999');
  await page.click('#calls a');
  await chosen(99_999);
});
