/**
 * Measures joust's page beside Tilt's, on one project of 300 resources, and prints a table.
 * Tilt is $TILT_BIN, or the tilt on PATH; without one only joust is measured.
 */
import type { Browser, Page } from "playwright-core";
import { expect, test } from "vitest";
import { findProgram, launch, newPage } from "../e2e/browser";
import { joust, Project } from "../e2e/project";

const floodLines = 1_000_000;
const Tiltfile = `
for i in range(298):
    local_resource('service-%d' % i, 'true', labels='group-%d' % (i % 10), auto_init=False)
local_resource('feed', serve_cmd='echo listening; exec tail -f feed')
local_resource('flood', 'seq -f "line %.0f of a flood, about as long as a real one" ${floodLines}; echo THE $((0)) END', auto_init=False)
`;
/** How long a page may take over the flood before it is given up on. */
const patience = 120_000;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

/** Runs in the page. Resolves to the time of the first frame drawn with the text in a row or a log line. */
function shown(text: string): Promise<number> {
  return new Promise((resolve) => {
    const look = () => {
      const candidates = Array.from(document.querySelectorAll("tbody tr, .line, .LogLine"));
      if (candidates.findLast((element) => element.textContent.includes(text))) setTimeout(() => resolve(Date.now()));
      else requestAnimationFrame(look);
    };
    requestAnimationFrame(look);
  });
}

interface Probe {
  longestTask: number;
}

/** A page with an empty cache, which notes its longest task. */
async function probedPage(browser: Browser): Promise<Page> {
  const page = await newPage(browser);
  await page.addInitScript(() => {
    const probe = Object.assign(window, { longestTask: 0 });
    new PerformanceObserver((tasks) => {
      for (const { duration } of tasks.getEntries()) probe.longestTask = Math.max(probe.longestTask, duration);
    }).observe({ type: "longtask" });
  });
  return page;
}

/** The longest task since the last call. Browsers report none under 50 ms, so 0 stands for that. */
const takeLongestTask = (page: Page) =>
  page.evaluate(() => {
    const probe = window as unknown as Probe;
    const longest = probe.longestTask;
    probe.longestTask = 0;
    return longest;
  });

async function firstRender(browser: Browser, project: Project) {
  const [times, tasks]: [number[], number[]] = [[], []];
  for (let i = 0; i < 5; i++) {
    const page = await probedPage(browser);
    await page.goto(project.url("/overview"), { waitUntil: "commit" });
    times.push((await page.evaluate(shown, "service-0")) - (await page.evaluate(() => performance.timeOrigin)));
    await page.waitForTimeout(1500);
    tasks.push(await takeLongestTask(page));
    await page.context().close();
  }
  return { "first render, median (ms)": median(times), "loading the overview: longest task, median (ms)": median(tasks) };
}

async function lineToScreen(browser: Browser, project: Project) {
  const page = await probedPage(browser);
  await page.goto(project.url("/r/feed/overview"));
  await page.evaluate(shown, "listening");
  await page.waitForTimeout(1500);
  const delays: number[] = [];
  for (let i = 0; i < 21; i++) {
    const seen = page.evaluate(shown, `probe ${i}.`);
    await page.waitForTimeout(250 + i * 11);
    const written = Date.now();
    project.append("feed", `probe ${i}.\n`);
    delays.push((await seen) - written);
  }
  await page.context().close();
  return { "line to screen, median (ms)": median(delays), "line to screen, worst (ms)": Math.max(...delays) };
}

async function flood(browser: Browser, project: Project) {
  const page = await probedPage(browser);
  const devtools = await page.context().newCDPSession(page);
  const heap = async () => (await devtools.send("Runtime.getHeapUsage")).usedSize / 2 ** 20;
  await page.goto(project.url("/r/flood/overview"));
  await page.waitForTimeout(3000);
  await takeLongestTask(page);

  let peak = 0;
  const sampler = setInterval(() => void heap().then((used) => (peak = Math.max(peak, used)), String), 200);
  const started = Date.now();
  await project.run("trigger", "flood");
  const ended = await Promise.race([
    page.evaluate(shown, "THE 0 END").catch(() => NaN),
    page.waitForTimeout(patience).then(
      () => NaN,
      () => NaN,
    ),
  ]);
  await page.waitForTimeout(3000);
  clearInterval(sampler);
  await devtools.send("HeapProfiler.collectGarbage");
  const figures = {
    "flood: until its last line is on screen (ms)": ended - started,
    "flood: longest task (ms)": await takeLongestTask(page),
    "flood: peak heap (MB)": peak,
    "flood: heap afterwards (MB)": await heap(),
  };
  await page.context().close();
  return figures;
}

async function measure(binary: string): Promise<Record<string, number>> {
  const [browser, project] = [await launch(), new Project(binary)];
  try {
    await project.up({ Tiltfile, feed: "" });
    await expect.poll(() => project.output).toMatch(/│ listening/);
    await new Promise((resolve) => setTimeout(resolve, 5000));
    return {
      ...(await firstRender(browser, project)),
      ...(await lineToScreen(browser, project)),
      ...(await flood(browser, project)),
    };
  } finally {
    await browser.close();
    await project.remove();
  }
}

test("joust's page beside Tilt's", async () => {
  const table: Record<string, Record<string, number>> = {};
  for (const [name, binary] of Object.entries({ joust, tilt: process.env.TILT_BIN ?? findProgram("tilt") })) {
    for (const [figure, value] of Object.entries(binary ? await measure(binary) : {}))
      (table[figure] ??= {})[name] = Math.round(value);
  }
  console.table(table);
  console.log("A longest task of 0 is one under 50 ms. NaN is a page that never showed the last line.");
  expect(Object.values(table).map((figures) => figures.joust)).not.toContain(NaN);
});
