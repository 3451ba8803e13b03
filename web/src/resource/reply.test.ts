import { expect, test } from "vitest";
import { causeOf, ReplyReader } from "./reply";

const token = (content: string | null) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\r\n\r\n`;

test("a reply is timed from its first token, however the stream is cut", () => {
  const reader = new ReplyReader();
  reader.add(token(null) + token("He").slice(0, 20), 10);
  expect(reader.reply).toEqual({ text: "", tokens: 0 });
  reader.add(token("He").slice(20), 100);
  reader.add(token("llo"), 600);
  expect(reader.reply).toEqual({ text: "Hello", tokens: 2, firstToken: 100, tokensPerSecond: 2 });
  reader.add('data: {"choices":[],"usage":{"completion_tokens":6}}\n\ndata: [DONE]\n\n', 900);
  expect(reader.reply).toEqual({ text: "Hello", tokens: 6, firstToken: 100, tokensPerSecond: 10 });
});

test("errors give their message", () => {
  expect(() => new ReplyReader().add('data: {"error":{"message":"out of context"}}\n', 1)).toThrow("out of context");
  expect(causeOf('{"error":{"message":"not ready"}}')).toBe("not ready");
  expect(causeOf("Forbidden")).toBe("Forbidden");
});
