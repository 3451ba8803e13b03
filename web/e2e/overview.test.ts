import { expect } from "vitest";
import { button, row, test, textsOf } from "./browser";

const Tiltfile = `
local_resource('zebra', 'echo run >> zebra.runs', labels='backend')
local_resource('check', 'cat verdict; grep -q good verdict', deps=['verdict'], labels='backend')
local_resource('api', 'echo run >> api.runs', serve_cmd='sleep 9999', labels='backend',
               links=[link('http://localhost:1/docs', '<b>Docs</b>'), link('javascript:alert(1)', 'Trap')])
local_resource('site', 'cp input site.out', deps=['input'], labels='frontend')
`;

test("the overview shows failures first, and sorts, filters and stars", async ({ project, page }) => {
  await project.up({ Tiltfile, verdict: "a missing semicolon\n", input: "one" });
  await page.goto(project.url());
  const backend = page.getByRole("rowgroup", { name: "backend" }).locator(".name a");
  const icon = () => page.locator("link[rel=icon]").getAttribute("href");

  const failure = page.getByRole("article", { name: "Failure of check" });
  await failure.getByText("a missing semicolon").first().waitFor();
  expect(await failure.textContent()).toContain("exit code 1");
  await textsOf(backend).toEqual(["check", "zebra", "api"]);
  await expect.poll(() => page.title()).toBe("✕ 1 failing · shop · joust");
  const failingIcon = await icon();

  await row(page, "api").getByText("Running").waitFor();
  await row(page, "api").getByText("1/1").waitFor();
  await row(page, "api").getByText("Trap").waitFor();
  await textsOf(row(page, "api").locator(".extras a")).toEqual(["<b>Docs</b>"]);

  project.write({ verdict: "good\n" });
  await expect.poll(() => page.title()).toBe("✓ Ready · shop · joust");
  await expect.poll(icon).not.toBe(failingIcon);
  await textsOf(backend).toEqual(["zebra", "check", "api"]);
  await button(page, "Resource").click();
  await textsOf(backend).toEqual(["api", "check", "zebra"]);

  await button(page, "Star site").click();
  await page.getByRole("searchbox").fill("front");
  await textsOf(page.locator(".row .name a")).toEqual(["site", "site"]);
  await page.reload();
  await textsOf(page.locator(".row .name a")).toEqual(["site", "site"]);
  await textsOf(page.getByRole("rowgroup", { name: "Starred" }).locator(".name a")).toEqual(["site"]);
  await page.getByRole("searchbox").fill("nothing like it");
  await page.getByRole("heading", { name: "No resource matches" }).waitFor();
});

test("the overview triggers, disables and enables many at once, and switches trigger modes", async ({ project, page }) => {
  await project.up({ Tiltfile, verdict: "good\n", input: "one" });
  await project.run("wait", "--live");
  await page.goto(project.url("/overview"));
  const bulk = page.getByRole("group", { name: "Selected resources" });

  await page.getByLabel("Select the group backend").check();
  await page.getByLabel("Select check").uncheck();
  await bulk.getByText("2 selected").waitFor();
  await button(bulk, "Trigger").click();
  await expect.poll(() => [project.read("api.runs"), project.read("zebra.runs")]).toEqual(["run\nrun\n", "run\nrun\n"]);
  await button(bulk, "Disable").click();
  await textsOf(page.locator(".row.disabled .name a")).toEqual(["zebra", "api"]);
  await button(bulk, "Enable").click();
  await textsOf(page.locator(".row.disabled")).toEqual([]);
  await row(page, "api").getByText("Running").waitFor();

  await row(page, "site").getByText("Auto").click();
  await row(page, "site").getByText("Manual").waitFor();
  project.write({ input: "two" });
  await row(page, "site").getByText("changed").waitFor();
  expect(project.read("site.out")).toBe("one");
  await button(page, "Trigger site").click();
  await expect.poll(() => project.read("site.out")).toBe("two");
});
