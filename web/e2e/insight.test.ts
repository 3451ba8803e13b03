import { expect } from "vitest";
import { logLine, test, textsOf } from "./browser";

const Tiltfile = `
local_resource('schema', 'cat schema.sql; grep -q good schema.sql', deps=['schema.sql'])
local_resource('api', 'echo run >> api.runs', resource_deps=['schema'])
local_resource('site', 'true', resource_deps=['api'])
`;

test("the graph shows what blocks what, and the timeline why each update ran", async ({ project, page }) => {
  await project.up({ Tiltfile, "schema.sql": "broken\n" });
  await page.goto(project.url("/graph"));
  const edge = (from: string) => expect.poll(() => page.locator(`.edge[data-from="${from}"]`).getAttribute("class"));

  await edge("schema").toContain("broken");
  await edge("api").toContain("blocking");
  await page.locator(".node.pending", { hasText: "Waiting for schema" }).waitFor();
  project.write({ "schema.sql": "good now\n" });
  await edge("schema").toContain("clear");
  await edge("api").toContain("clear");

  await page.getByRole("link", { name: "Timeline" }).click();
  const update = page.locator(".update-card", { hasText: "Saved schema.sql" }).first();
  await update.locator("summary").click();
  await textsOf(update.locator("code")).toEqual(["schema.sql"]);
  await textsOf(update.getByRole("list", { name: "Steps" }).locator(".clip")).toEqual(expect.arrayContaining(["wait", "run"]));
  await update.getByRole("link", { name: "Its log" }).click();
  await logLine(page, "good now").waitFor();
  expect(await logLine(page, "broken").count()).toBe(0);
});

test("the palette leads to resources and runs actions, and API objects are shown live", async ({ project, page }) => {
  await project.up({ Tiltfile, "schema.sql": "good\n" });
  await project.run("wait", "--live");
  await page.goto(project.url());
  await page.getByRole("table").waitFor();
  const command = async (typed: string, title: string) => {
    await page.keyboard.press("Control+k");
    await page.getByRole("combobox", { name: "Command" }).fill(typed);
    await page.getByRole("option", { selected: true }).getByText(title, { exact: true }).waitFor();
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });
  };

  await command("trig api", "Trigger api");
  await expect.poll(() => project.read("api.runs")).toBe("run\nrun\n");
  await command("schma", "schema");
  await page.getByRole("heading", { name: "schema", level: 1 }).waitFor();

  await command("objects", "Objects");
  await page.getByRole("link", { name: /^ConfigMap/ }).click();
  await page.getByRole("link", { name: "site-disable" }).click();
  const yaml = () => expect.poll(() => page.getByRole("region", { name: "YAML" }).textContent());
  await yaml().toMatch(/isDisabled: "false".*name: site-disable/s);
  await command("disable site", "Disable site");
  await yaml().toContain('isDisabled: "true"');
});
