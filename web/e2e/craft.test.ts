import fs from "node:fs";
import { expect } from "vitest";
import { breaches } from "./axe";
import { button, logLine, proxyName, row, test, textsOf } from "./browser";

const files = {
  Tiltfile: `
local_resource('api', 'echo run >> api.runs', serve_cmd='cat lines; sleep 9999', links='localhost:1', labels='backend')
local_resource('check', 'echo broken; exit 1', labels='backend')
local_resource('site', 'true', resource_deps=['check'])
local_resource('seed', 'true', auto_init=False, trigger_mode=TRIGGER_MODE_MANUAL)
v1alpha1.ui_button('order', text='Order', location={'component_id': 'api', 'component_type': 'Resource'},
                   inputs=[{'name': 'ITEM', 'text': {}}, {'name': 'GIFT', 'bool': {}}])
`,
  lines: [
    [30, 31, 32, 33, 34, 35, 36, 37, 2, 7, 41].map((code) => `\x1b[${code}mcolour\x1b[0m`).join(" "),
    '{"level":"warn","msg":"slow","ms":400}',
    '{"level":"error","msg":"see http://localhost:1/"}',
    "last line\n",
  ].join("\n"),
};

test("every view passes axe in both themes, and fits half a laptop's width", async ({ project, page }) => {
  await project.up(files);
  await project.run("wait", "--live", "api");
  await page.goto(project.url());
  const background = () => page.locator("body").evaluate((body) => getComputedStyle(body).backgroundColor);
  const overflow = () =>
    page.evaluate(() => Array.from(document.querySelectorAll("html, main"), (box) => box.scrollWidth - box.clientWidth));
  const audit = async (view: string) => {
    const backgrounds = new Set<string>();
    for (const [colorScheme, width] of [
      ["dark", 720],
      ["light", 1440],
    ] as const) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 900 });
      backgrounds.add(await background());
      expect(await breaches(page), `${view}, ${colorScheme}`).toEqual([]);
      expect(await overflow(), `${view}, ${width} wide`).toEqual([0, 0]);
    }
    expect(backgrounds.size).toBe(2);
  };
  const open = (name: string) => page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();

  await page.getByRole("article").getByText("broken", { exact: true }).waitFor();
  await audit("overview");
  await row(page, "api").getByRole("link", { name: "api" }).click();
  await logLine(page, "last line").waitFor();
  await audit("resource");
  await button(page, "Order").click();
  await page.getByRole("dialog").waitFor();
  await audit("a button's dialog");
  await button(page, "Cancel").click();
  await open("Graph");
  await page.locator(".node.error").waitFor();
  await audit("graph");
  await open("Timeline");
  await page.locator("summary", { hasText: "check" }).click();
  await page.getByRole("link", { name: "Its log" }).waitFor();
  await audit("timeline");
  await open("Objects");
  await page.getByText("apiVersion").first().waitFor();
  await audit("objects");
  await page.getByRole("button", { name: "Search and commands" }).click();
  await page.getByRole("listbox").waitFor();
  await audit("palette");

  const light = await background();
  await page.getByRole("option", { name: "Use the dark theme" }).click();
  await expect.poll(background).not.toBe(light);
  await page.reload();
  await button(page, "Theme: dark").waitFor();
  expect(await background()).not.toBe(light);
});

test("the keyboard alone gets around and acts", async ({ project, page }) => {
  await project.up(files);
  await project.run("wait", "--live", "api");
  await page.goto(project.url("/overview?sort=name"));
  await row(page, "api").waitFor();
  const focused = page.locator(":focus");

  await page.keyboard.press("Tab");
  await textsOf(focused).toEqual(["Skip to the content"]);
  await page.keyboard.press("j");
  await textsOf(focused).toEqual(["api"]);
  await page.keyboard.press("x");
  await page.getByText("1 selected").waitFor();
  await page.keyboard.press("r");
  await expect.poll(() => project.read("api.runs")).toBe("run\nrun\n");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "api", level: 1 }).waitFor();
  await page.keyboard.press("f");
  await button(page, "Follow").waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type("jr3");
  await page.getByRole("heading", { name: "No line matches" }).waitFor();
  await page.keyboard.press("Escape");
  await page.keyboard.press("?");
  await page.getByRole("dialog", { name: "Keyboard shortcuts" }).waitFor();
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.keyboard.press("3");
  await page.getByRole("heading", { name: "What blocks what" }).waitFor();
});

test("the page says when it is connecting, loading, or in need of the token", async ({ project, page }) => {
  project.env.JOUST_ALLOWED_HOSTS = proxyName;
  await project.up({ Tiltfile: "local('until test -e go; do sleep 0.05; done')\nlocal_resource('api', 'true')" });
  let letThrough: () => void = () => undefined;
  const gate = new Promise<void>((resolve) => (letThrough = resolve));
  await page.route("**/joust/token", (route) => gate.then(() => route.continue()));
  await page.goto(`http://${proxyName}:${project.port}/`);
  await page.getByRole("heading", { name: "Connecting to joust" }).waitFor();
  letThrough();

  await page.getByLabel("Token").fill("a guess");
  expect(await breaches(page)).toEqual([]);
  await button(page, "Sign in").click();
  await page.getByText("That is not the token.").waitFor();
  await page.getByLabel("Token").fill(fs.readFileSync(`${project.env.HOME ?? ""}/.tilt-dev/token`, "utf8"));
  await button(page, "Sign in").click();

  await page.getByRole("heading", { name: "Reading the Tiltfile" }).waitFor();
  project.write({ go: "" });
  await row(page, "api").waitFor();
  expect(await page.context().cookies()).toEqual([]);
});
