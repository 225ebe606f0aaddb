import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { renderReport, shrink, simulate } from 'ringdex/sim';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { commandArgs } from '../support/processes.js';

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

async function open(run, { width = 1400, shrunk } = {}) {
  const path = join(directory, 'report.html');
  writeFileSync(path, renderReport(run, shrunk));
  const { href } = pathToFileURL(path);
  complaints = [];
  page = await browser.newPage({ viewport: { width, height: 900 } });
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
  expect(await page.title()).toBe(`ringdex: seed 7, current, ${seeded.digest.slice(0, 8)}`);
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

const EVENTUAL = { seed: 8, operations: 60, consistency: 'eventual' };

test("the page's command gives the page's digest", async () => {
  await open(await simulate({ ...EVENTUAL, cluster: { ringSize: 16, nodes: 4 } }));
  const words = (await page.textContent('#command')).replace(
    'npx ringdex',
    `"${process.execPath}" "${commandArgs()[0]}"`,
  );
  const { stdout } = spawnSync(`${words} --json --no-shrink`, { shell: true, encoding: 'utf8' });
  expect(JSON.parse(stdout).run.digest).toBe(await page.textContent('#digest'));
});

describe.each([1400, 390])('at %i px', (width) => {
  const event = (topic, label, startMs, more = {}) => ({
    kind: 'event',
    topic,
    label,
    nodes: ['n1'],
    startMs,
    endMs: startMs,
    ...more,
  });
  const ring = event('ring', 'open', 0, { nodes: [], owners: Array(8).fill('n1') });
  const call = (id, more = {}) => ({
    kind: 'get',
    id,
    bucket: 'b',
    key: 'k',
    start: id,
    end: id,
    startMs: id,
    endMs: id + 1,
    ...more,
  });
  const show = (...history) => open({ ...seeded, history: [ring, ...history] }, { width });

  test('a failure leads with the wrong answer, the right one and the steps that cause it', async () => {
    const [run, shrunk] = [await simulate(EVENTUAL), await shrink(EVENTUAL)];
    await open(run, { width, shrunk });
    const [{ calls, message }] = run.anomalies;
    expect(await page.locator('main section').first().getAttribute('id')).toBe('cause');
    expect(await page.textContent('#wrong')).toContain(`#${calls[0]} `);
    expect(await page.textContent('#expected')).toContain(message);
    expect(await page.locator('#steps li').allTextContents()).toEqual(shrunk.steps);
    expect(await page.textContent('#shrunk-command')).toBe(shrunk.command);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
  });

  test('a change of the ring is labelled, and a fault that hit nothing is marked', async () => {
    await show(
      event('ring', 'join n1', 5),
      event('fault', 'drop', 1, { hits: 0 }),
      event('fault', 'pause', 2, { hits: 3 }),
      call(9),
    );
    expect(await page.locator('.plot .ring text').allTextContents()).toEqual(['open', 'join']);
    expect(await page.locator('.plot .idle text').allTextContents()).toEqual(['drop']);
    expect(await page.locator('#events .idle').allTextContents()).toEqual([expect.stringMatching(/drop.*hit nothing/)]);
  });

  test('events within one pixel are all drawn and listed, and zooming parts them', async () => {
    const crashes = Array.from({ length: 300 }, (_, at) => event('down', `crash ${at}`, 50_000 + at));
    await show(...crashes, call(50_000), call(50_010), call(100_000));
    expect([await page.locator('.plot .down').count(), await page.locator('#events li').count()]).toEqual([300, 301]);
    const mark = (id) => page.locator(`.plot a[href="#call-${id}"]`);
    expect(await mark(50_010).count()).toBe(0);
    for (let times = 0; times < 4; times++) await page.click('#zoom-in');
    const [first, second] = [await mark(50_000).boundingBox(), await mark(50_010).boundingBox()];
    expect(second.x - first.x).toBeGreaterThan(4);
  });

  test('every call can be listed, a long field opened, and a false one seen', async () => {
    const long = `${'x'.repeat(50_000)}end`;
    await show(...Array.from({ length: 700 }, (_, id) => call(id, id === 0 && { note: long, hasMore: false })));
    while (await page.isVisible('#more')) await page.click('#more');
    expect(await page.locator('#calls a').count()).toBe(700);
    expect(await page.locator('#fields').innerText()).toMatch(/x…\s+hasMore\s+false/);
    await page.click('#fields summary');
    expect(await page.locator('#fields').innerText()).toContain(long);
  });

  test('the filter "failed" leaves out a refused condition', async () => {
    await show(
      call(1, { kind: 'put', error: 'CONDITION_FAILED' }),
      call(2, { error: 'TIMEOUT' }),
      call(3, { key: 'failed' }),
    );
    await page.fill('#search', 'failed');
    expect(await attributes('#calls a', 'href')).toEqual(['#call-2']);
  });

  test('an outage is drawn for as long as its calls wait', async () => {
    await show(call(0, { endMs: 10_000, error: 'TIMEOUT' }));
    expect(await attributes('.slice .failed', 'height')).toEqual(Array(100).fill('48'));
  });

  test("the charts can be read, and the keyboard reaches every fault's details", async () => {
    await open(seeded, { width });
    const heights = await page.$$eval('.figure text', (all) => all.map((one) => one.getBoundingClientRect().height));
    expect(Math.min(...heights)).toBeGreaterThanOrEqual(10);
    for (let tabs = 0; tabs < 8 && (await page.evaluate(() => document.activeElement.id)) !== 'events'; tabs++)
      await page.keyboard.press('Tab');
    const listed = await page.locator(':focus li').allTextContents();
    const faults = seeded.history.filter(({ topic }) => topic === 'fault');
    expect(faults.length).toBeGreaterThan(0);
    for (const { label } of faults) expect(listed).toContainEqual(expect.stringContaining(label));
  });
});
