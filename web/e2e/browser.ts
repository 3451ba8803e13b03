/** The fixtures of a test in Chromium: a project, and a page that must raise no error. */
import fs from "node:fs";
import path from "node:path";
import { chromium, type Browser, type Locator, type Page } from "playwright-core";
import { test as base, expect } from "vitest";
import { Project } from "./project";

/** A name that leads to this machine in the tests' browser, as a proxy's would. */
export const proxyName = "proxy.test";

export function findProgram(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  return folders.map((folder) => path.join(folder, name)).find((file) => fs.existsSync(file));
}

export function launch(): Promise<Browser> {
  const executablePath =
    process.env.CHROMIUM ?? findProgram("chromium") ?? findProgram("chromium-browser") ?? findProgram("google-chrome");
  if (!executablePath) throw new Error("These tests need chromium on PATH, or its path in $CHROMIUM.");
  const onlyThisMachine = `--host-resolver-rules=MAP localhost 127.0.0.1, MAP ${proxyName} 127.0.0.1, MAP * ~NOTFOUND`;
  return chromium.launch({
    executablePath,
    timeout: 240_000,
    args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", onlyThisMachine],
  });
}

export async function newPage(browser: Browser): Promise<Page> {
  const page = await browser.newPage({
    viewport: { width: 1440, height: 900 },
    permissions: ["clipboard-read", "clipboard-write"],
  });
  page.setDefaultTimeout(Number(process.env.E2E_TIMEOUT ?? 120_000));
  return page;
}

export const test = base
  // eslint-disable-next-line no-empty-pattern -- Vitest reads a fixture's needs from this pattern
  .extend("browser", { scope: "worker" }, async ({}, { onCleanup }) => {
    const browser = await launch();
    onCleanup(() => browser.close());
    return browser;
  })
  .extend("project", ({ task }, { onCleanup }) => {
    const project = new Project();
    onCleanup(() => {
      if (task.result?.state === "fail") console.error(project.output.slice(-4000));
      return project.remove();
    });
    return project;
  })
  .extend("page", async ({ browser, task }, { onCleanup }) => {
    const page = await newPage(browser);
    const problems: string[] = [];
    page.on("pageerror", (error) => problems.push(error.stack ?? error.message));
    page.on("console", (message) => /Content.Security.Policy|Trusted/.test(message.text()) && problems.push(message.text()));
    page.on("request", (request) => {
      if (!/^(data:|blob:|file:|http:\/\/(localhost|proxy\.test):)/.test(request.url())) problems.push(`loaded ${request.url()}`);
    });
    onCleanup(async () => {
      if (task.result?.state === "fail") console.error((await page.locator("body").innerText()).slice(0, 4000));
      await page.context().close();
      expect(problems).toEqual([]);
    });
    return page;
  });

export const button = (scope: Page | Locator, name: string) => scope.getByRole("button", { name, exact: true });
export const row = (page: Page, name: string) => page.locator(`.row[data-name="${name}"]`);
export const textsOf = (locator: Locator) => expect.poll(() => locator.allTextContents());
export const logLines = (page: Page) => page.locator(".line .text");
export const logLine = (page: Page, text: string) => page.getByRole("log").getByText(text, { exact: true });

/** Waits until the page has all of its log. */
export const logLoaded = (page: Page) => page.locator('[role="log"][aria-busy="false"]').waitFor();

export async function downloaded(page: Page, control: Locator): Promise<string> {
  const [download] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return fs.readFileSync(await download.path(), "utf8");
}
