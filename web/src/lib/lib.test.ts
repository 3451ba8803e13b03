import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { ago, duration, relativePath } from "./format";
import { safeHref } from "./links";
import { joinWords, splitWords } from "./words";

test.each([
  ["https://example.test/a b", "https://example.test/a%20b"],
  ["localhost:3000/docs", "http://localhost:3000/docs"],
  ["example.test", "http://example.test/"],
  ["postgres://localhost:5432/shop", "postgres://localhost:5432/shop"],
  ["javascript:alert(1)", undefined],
  ["javascript://host/%0Aalert(1)", undefined],
  [" JaVa\tScript:alert(1)", undefined],
  ["javascript:1/alert(1)", undefined],
  ["data:text/html,x", undefined],
  ["", undefined],
])("the link %j leads to %j", (address, href) => {
  expect(safeHref(address)).toBe(href);
});

test("arguments survive being shown as a line", () => {
  const words = ["plain", "two words", "", "it's", 'a "b"', "back\\slash", "$HOME", "日本\n語"];
  expect(splitWords(joinWords(words))).toEqual(words);
  expect(splitWords(` --a="b \\"c\\""  d\\ e `)).toEqual(['--a=b "c"', "d e"]);
  expect(splitWords("'open")).toBeUndefined();
});

test("times and paths are short", () => {
  expect([-1, 999.6, 59_990, 125_000].map(duration)).toEqual(["0 ms", "1.0 s", "1 min 0 s", "2 min 5 s"]);
  expect([-5, 17_000, 7_200_000].map(ago)).toEqual(["just now", "15 s ago", "2 h ago"]);
  expect(["/p/src/a.go", "/pp/a.go"].map((file) => relativePath(file, "/p/Tiltfile"))).toEqual(["src/a.go", "/pp/a.go"]);
});

test("the built app is under 250 KB gzipped", () => {
  const files = ["index.html", "assets/app.js", "assets/app.css"].map((name) =>
    readFileSync(new URL(`../../dist/${name}`, import.meta.url)),
  );
  expect(gzipSync(Buffer.concat(files)).length).toBeLessThan(250_000);
});
