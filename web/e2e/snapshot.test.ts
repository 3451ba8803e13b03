import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { button, downloaded, logLine, logLines, row, test, textsOf } from "./browser";

const password = "correct-horse-battery";
const files = {
  Tiltfile: `
k8s_yaml('secret.yaml')
local_resource('check', 'echo "</script><!-- login with ${password}"; echo other; exit 3')
config.set_enabled_resources(['check'])
`,
  "secret.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: ${password}}}`,
};
const scrubbed = "</script><!-- login with [redacted secret db:password]";

test("a snapshot has no secrets, and opens offline or through snapshot view", async ({ project, page }) => {
  await project.up(files);
  await page.goto(project.url());
  await page.getByRole("article", { name: "Failure of check" }).waitFor();
  await button(page, "Save a snapshot").click();
  project.write({ "from-page.html": await downloaded(page, button(page, "Save")) });
  await project.run("snapshot", "create", "from-cli.html");
  await project.run("snapshot", "create", "saved.json");
  await project.stop();
  for (const name of ["from-page.html", "from-cli.html", "saved.json"]) {
    expect(project.read(name)).toContain("redacted secret db:password");
    expect(project.read(name)).not.toContain(password);
  }

  await page.goto(pathToFileURL(project.path("from-page.html")).href);
  await page.getByText("Nothing here is live").waitFor();
  await row(page, "check").getByRole("link").click();
  await logLine(page, "other").waitFor();
  await page.getByRole("searchbox", { name: "Search the log" }).fill("/^<.*login/");
  await textsOf(logLines(page)).toEqual([scrubbed]);
  expect(await button(page, "Trigger").isDisabled()).toBe(true);

  await project.serve("snapshot", "view", "--no-open", "saved.json");
  await page.goto(project.url());
  await page.getByRole("article", { name: "Failure of check" }).getByText(scrubbed, { exact: true }).waitFor();
});
