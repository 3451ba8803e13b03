import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import type { Page } from "playwright-core";
import { expect } from "vitest";
import { button, downloaded, logLine, logLines, logLoaded, test, textsOf } from "./browser";

/** The log of api is whatever a test appends to the file feed. */
const Tiltfile = "local_resource('api', 'echo compiled', serve_cmd='tail -n +1 -f feed')";
const runtimeLog = "/r/api/overview?source=runtime";

/** 16 bytes with its ending, so that no write of tail ends within a line, however long the next one takes. */
const line = (n: number) => `line ${String(n).padStart(10, "0")}`;
const numbered = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, i) => line(from + i));
const asFile = (lines: string[]) => lines.map((text) => `${text}\n`).join("");

/** The lines that lie within the log's box, as opposed to those that are merely drawn. */
const linesInView = (page: Page) =>
  page.getByRole("log").evaluate((log) => {
    const box = log.getBoundingClientRect();
    const within = ({ top, bottom }: DOMRect) => top >= box.top && bottom <= box.bottom;
    return Array.from(log.querySelectorAll(".text")).flatMap((text) =>
      within(text.getBoundingClientRect()) ? text.textContent : [],
    );
  });

async function copied(page: Page): Promise<string> {
  await page.evaluate(() => navigator.clipboard.writeText(""));
  await button(page, "Copy the log").click();
  const clipboard = () => page.evaluate(() => navigator.clipboard.readText());
  await expect.poll(clipboard).not.toBe("");
  return clipboard();
}

test("a log shows colours, links and JSON, keeps markup as text, and is filtered through its address", async ({
  project,
  page,
}) => {
  const warning = '{"level":"warn","msg":"slow","id":12345678901234567890}';
  const markup = "<img src=x onerror=alert(1)> javascript:alert(1)";
  await project.up({
    Tiltfile,
    feed: asFile(["\x1b[31mred\x1b[0m \x1b]0;title\x07apple", "see http://localhost:1/a?b=c.", markup, warning]),
  });
  await page.goto(project.url(runtimeLog));
  const log = page.getByRole("log");

  await logLine(page, warning).waitFor();
  await logLine(page, "red apple").waitFor();
  await logLine(page, markup).waitFor();
  expect(await logLine(page, "red").getAttribute("style")).toContain("--ansi-1");
  expect(await log.locator("a, img").evaluateAll((all) => all.map((a) => a.getAttribute("href")))).toEqual([
    "http://localhost:1/a?b=c",
  ]);
  await button(log, "Unfold this line").click();
  await textsOf(log.locator(".warn .text")).toEqual(['{\n  "level": "warn",\n  "msg": "slow",\n  "id": 12345678901234567890\n}']);

  const search = page.getByRole("searchbox", { name: "Search the log" });
  await search.fill("RED app");
  await textsOf(logLines(page)).toEqual(["red apple"]);
  await textsOf(log.locator("mark")).toEqual(["red", " ", "app"]);
  await search.fill("/^(see|red) /");
  await textsOf(logLines(page)).toEqual(["red apple", "see http://localhost:1/a?b=c."]);
  await page.reload();
  await textsOf(logLines(page)).toEqual(["red apple", "see http://localhost:1/a?b=c."]);
  await search.fill("/(/");
  await page.getByRole("alert").getByText("missing closing )").waitFor();
  await button(page, "Remove the filters").click();

  await page.getByLabel("Level").selectOption("warn");
  await textsOf(logLines(page)).toEqual([warning]);
  await page.goto(project.url("/r/(all)/overview?source=build&term=/^(compiled|red)/"));
  await textsOf(logLines(page)).toEqual(["compiled"]);
  await textsOf(log.locator(".origin")).toEqual(["api"]);
});

test("a long log is virtualised, and follows, pauses, jumps, copies, downloads and clears", async ({ project, page }) => {
  const error = '{"level":"error","msg":"boom!"}';
  const lines = [...numbered(1, 7000), error, ...numbered(7001, 20_000)];
  await project.up({ Tiltfile, feed: asFile(lines) });
  await page.goto(project.url("/r/api/overview"));
  const inView = () => expect.poll(() => linesInView(page));
  const marked = page.locator(".line.marked .text");

  await inView().toContain(line(20_000));
  await logLoaded(page);
  expect(await logLines(page).count()).toBeLessThan(200);

  await button(page, "Previous error").click();
  await textsOf(marked).toEqual([error]);
  await inView().toContain(error);
  project.append("feed", asFile(numbered(20_001, 20_100)));
  await button(page, "New lines").waitFor();
  await inView().toContain(error);
  await button(page, "Previous build").click();
  await inView().toContain("compiled");

  await button(page, "Follow").click();
  await inView().toContain(line(20_100));
  await page.getByRole("log").hover();
  await page.mouse.wheel(0, -100_000);
  await button(page, "Follow").waitFor();
  await inView().toSatisfy((seen: string[]) => seen.length > 20 && !seen.includes(line(20_100)));

  await button(page, "Only matching lines").click();
  await page.getByRole("searchbox", { name: "Search the log" }).fill(line(12_345));
  await button(page, "Next match").click();
  await inView().toEqual(expect.arrayContaining(numbered(12_344, 12_346)));

  for (const text of [await copied(page), await downloaded(page, button(page, "Download the log"))]) {
    expect(text.match(/^(line |\{).*/gm)).toEqual([...lines, ...numbered(20_001, 20_100)]);
  }

  await button(page, "Clear the log").click();
  await page.getByRole("heading", { name: "No lines yet" }).waitFor();
  project.append("feed", "fresh\n");
  await textsOf(logLines(page)).toEqual(["fresh"]);
});

test("a flood of a million lines leaves the page with its end and a bounded rest", async ({ project, page }) => {
  await project.up({ Tiltfile: "local_resource('flood', 'seq 1000000', auto_init=False)" });
  await page.goto(project.url("/r/flood/overview"));
  await button(page, "Trigger").click();
  await logLine(page, "1000000").waitFor();
  await page.getByText("The page holds only the newest lines").waitFor({ state: "attached" });
  expect(Number((await page.locator(".line-count").innerText()).replace(/\D/g, ""))).toBeLessThanOrEqual(110_000);
});

test("after a lost connection or a restart, the page catches up with no line lost or doubled", async ({ project, page }) => {
  await project.up({ Tiltfile, feed: asFile(numbered(1, 3)) });
  const sockets: Socket[] = [];
  let cut = false;
  const relay = createServer((near) => {
    const far = connect(project.port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      from
        .on("error", () => to.destroy())
        .on("close", () => to.destroy())
        .pipe(to);
    }
    if (cut) near.destroy();
    sockets.push(near);
  }).listen(0, "127.0.0.1");
  relay.unref();
  await once(relay, "listening");
  await page.goto(`http://localhost:${(relay.address() as AddressInfo).port}${runtimeLog}&term=/^line/`);
  await textsOf(logLines(page)).toEqual(numbered(1, 3));

  cut = true;
  for (const socket of sockets) socket.destroy();
  await page.getByText("Disconnected.").waitFor();
  await expect.poll(() => button(page, "Trigger").isDisabled()).toBe(true);
  project.append("feed", asFile(numbered(4, 6)));
  await expect.poll(() => project.output).toContain(line(6));
  cut = false;
  await textsOf(logLines(page)).toEqual(numbered(1, 6));

  await project.stop();
  await page.getByText("Disconnected.").waitFor();
  await project.up({ feed: asFile(numbered(1, 9)) });
  await textsOf(logLines(page)).toEqual(numbered(1, 9));
  // The new daemon has a new token, which the page has fetched.
  await button(page, "Disable").click();
  await button(page, "Enable").waitFor();
  relay.close();
});
