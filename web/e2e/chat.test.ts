import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { expect } from "vitest";
import { button, findProgram, test } from "./browser";
import { freePort } from "./project";

test.skipIf(!findProgram("llama-server") && process.env.CI !== "true")(
  "the chat panel talks to a model, and says why it cannot",
  async ({ project, page }) => {
    const root = path.resolve(import.meta.dirname, "../..");
    fs.writeFileSync(project.path("tiny.gguf"), execFileSync("go", ["run", "./integration/tinymodel/write"], { cwd: root }));
    await project.up({
      Tiltfile: [
        `inference_gateway(port=${await freePort()})`,
        "open_model('tiny', path='tiny.gguf')",
        "playground('chat', model='tiny', args=['-t', '1'])",
        "playground('lost', model='absent')",
      ].join("\n"),
    });
    await project.run("wait", "--live", "chat", "--timeout=2m");
    const chat = page.getByRole("region", { name: "Chat" });
    const say = async (text: string) => {
      await chat.getByRole("textbox", { name: "Message" }).fill(text);
      await button(chat, "Send").click();
    };

    await page.goto(project.url("/r/chat/overview"));
    await say("<b>hello</b>");
    await chat.getByText(/^First token in \d+ ms.* 1024 tokens$/).waitFor();
    expect(await chat.locator(".prompt").textContent()).toBe("<b>hello</b>");
    expect(await chat.locator(".answer").textContent()).toMatch(/^[a-z ]{1000,}$/);
    await button(chat, "Start a new chat").click();
    await chat.getByText("Ask the model something").waitFor();

    await page.goto(project.url("/r/lost/overview"));
    await page.getByText('there is no OpenModel named "absent"').first().waitFor();
    await say("hello");
    await chat.getByRole("alert").getByText('there is no OpenModel named "absent"').waitFor();
  },
);
