import { expect } from "vitest";
import { breaches } from "./axe";
import { logLines, test, textsOf } from "./browser";
import { freePort } from "./project";

const container = (name: string, script: string) => ({
  name,
  image: "busybox",
  imagePullPolicy: "IfNotPresent",
  command: ["sh", "-c", script],
});

/** Its pods stay pending until the test makes /tmp/go in them. */
const deployment = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "api" },
  spec: {
    replicas: 2,
    selector: { matchLabels: { app: "api" } },
    template: {
      metadata: { labels: { app: "api" } },
      spec: {
        terminationGracePeriodSeconds: 1,
        initContainers: [container("migrate", "echo migrating $HOSTNAME; until test -e /tmp/go; do sleep 0.1; done")],
        containers: [container("main", "echo serving $HOSTNAME; exec httpd -f -p 8000")],
      },
    },
  },
};

test.runIf(process.env.JOUST_TESTBED === "1")(
  "a resource's page shows pods going from pending to ready, beside their logs",
  async ({ project, page }) => {
    const port = await freePort();
    await project.useCluster();
    await project.up({
      Tiltfile: `allow_k8s_contexts(k8s_context())\nk8s_yaml('api.json')\nk8s_resource('api', port_forwards='${port}:8000')`,
      "api.json": JSON.stringify(deployment),
    });
    await page.goto(project.url("/r/api/overview?term=/(migrating|serving) api/"));
    const section = (name: string) => page.getByRole("complementary").getByRole("region", { name });
    const podStates = section("Pods").locator(".pod > header .status");

    await expect.poll(() => logLines(page).count()).toBe(2);
    await textsOf(podStates).toEqual(["Init:0/1", "Init:0/1"]);
    await page.getByText("0/2", { exact: true }).waitFor();
    const [first = "", second = ""] = await section("Pods").locator(".pod > header a").allTextContents();
    // The container may end before kubectl has heard that the file is made.
    const release = (pod: string) =>
      project.exec("kubectl", "exec", pod, "-c", "migrate", "--", "touch", "/tmp/go").catch(String);

    await release(first);
    await textsOf(podStates).toEqual(["Ready", "Init:0/1"]);
    await page.getByText("1/2", { exact: true }).waitFor();
    await release(second);
    await textsOf(podStates).toEqual(["Ready", "Ready"]);
    await page.getByText("2/2", { exact: true }).waitFor();

    await section("Port forwards")
      .getByRole("link", { name: `localhost:${port}` })
      .waitFor();
    await section("Events").getByText("Started").first().waitFor();
    await section("Updates").getByText("First update").waitFor();
    await expect.poll(() => logLines(page).count()).toBe(4);
    expect(await breaches(page)).toEqual([]);

    await page.getByRole("combobox", { name: "Container" }).selectOption("main");
    await page.getByRole("combobox", { name: "Pod" }).selectOption(second);
    await textsOf(logLines(page)).toEqual([expect.stringContaining(`serving ${second}`)]);
  },
);

test("a workload's replicas are shown as pods, with its description and tags", async ({ project, page }) => {
  await project.up({
    Tiltfile: "workload_yaml('queue.yaml')\nworkload('queue', cmd='echo consuming; exec sleep 9999', replicas=2)",
    "queue.yaml":
      "{kind: workload, name: queue, description: Sends the mail, tags: {team: growth}, spec: {type: standard, containers: [{name: main, image: busybox}]}}",
  });
  await page.goto(project.url("/r/queue/overview?term=/consuming$/"));
  await textsOf(page.locator(".pod > header .status")).toEqual(["Ready", "Ready"]);
  await page.getByText("Sends the mail").waitFor();
  await page.getByRole("region", { name: "About" }).getByText("team growth").waitFor();
  await textsOf(page.getByRole("region", { name: "Warnings" }).getByText("ImageNotUsed")).toHaveLength(1);
  await textsOf(logLines(page)).toHaveLength(2);
  const replica = await page.locator(".pod > header a").first().innerText();
  await page.getByRole("combobox", { name: "Pod" }).selectOption(replica);
  await textsOf(logLines(page)).toEqual([`[${replica}] consuming`]);
});
