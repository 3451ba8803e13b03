import { expect } from "vitest";
import { big, growing, waiting } from "../src/cluster/fixture";
import type { State } from "../src/wire.gen";
import { breaches } from "./axe";
import { button, row, test, textsOf } from "./browser";

const createdAt = "2026-03-02T12:00:05Z";
const state: State = {
  project: { name: "shop", tiltfile: "/shop/Tiltfile", args: [], webURL: "", version: "", pid: 1, startedAt: createdAt },
  resources: [growing, big, waiting],
  buttons: [],
  clusters: [],
};

test("a cluster shows its task, nodes, load balancers and autoscaler", async ({ project, page }) => {
  project.write({ "saved.json": JSON.stringify({ createdAt, view: { logList: {} }, joust: { state } }) });
  await project.serve("snapshot", "view", "--no-open", "saved.json");
  await page.goto(project.url());
  await textsOf(row(page, "dev").locator(".status")).toEqual(["AddNodes: join (2/3)", "1/2 nodes"]);
  await row(page, "web").getByText("No node: it waits for dev-work-2").waitFor();

  await row(page, "dev").getByRole("link").click();
  const section = (name: string) => page.getByRole("region", { name, exact: true });
  await textsOf(page.locator(".stages .hidden")).toEqual(["done", "under way", "to come"]);
  await page.locator(".stages [aria-current=step]").getByText("wait until they are Ready", { exact: true }).waitFor();
  await textsOf(page.getByRole("article", { name: "Pool work" }).locator("li .runs")).toEqual(["", "web"]);
  await section("Planned").getByText("Change the labels of work").waitFor();
  await section("Autoscaler").getByText("Growing the pool work from 1 to 2.").waitFor();
  await section("Last tasks").getByText("<b>no memory</b>").waitFor();
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    expect(await breaches(page)).toEqual([]);
  }

  await page.getByRole("navigation", { name: "Resources" }).getByRole("link", { name: "big" }).click();
  const nodes = page.getByRole("article", { name: "Pool fleet" }).locator("li .mono");
  await textsOf(nodes).toEqual(["big-fleet-200", "big-fleet-1", "big-fleet-2", "big-fleet-3"]);
  const backends = page.getByRole("group", { name: "Role http" }).locator("li .status");
  await textsOf(backends).toEqual(["No answer"]);
  await button(page, "1/2 backends").click();
  await textsOf(backends).toEqual(["No answer", "Healthy"]);
  await button(page, "List all 200 nodes").click();
  await expect.poll(() => nodes.count()).toBe(200);

  await page.setViewportSize({ width: 380, height: 700 });
  await expect.poll(() => section("Cluster").evaluate((panel) => panel.scrollWidth - panel.clientWidth)).toBe(0);
});
