import { expect, test } from "vitest";
import { parseAnsi, plain } from "./ansi";
import { matcherOf, queryOf, readFilters } from "./filters";
import { findJSON, paintJSON } from "./json";
import { toPieces } from "./pieces";

test("colours are kept and every other escape is dropped", () => {
  expect(parseAnsi("\x1b[1;31ma\x1b[22;38;2;1;2;999mb\x1b[mc\x1b[2J\x1b]0;title\x07\x1b[48;5;196md\x1b[")).toEqual([
    { text: "a", style: { bold: true, fg: "var(--ansi-1)" } },
    { text: "b", style: { bold: false, dim: false, fg: "rgb(1 2 255)" } },
    { text: "c", style: {} },
    { text: "d", style: { bg: "rgb(255 0 0)" } },
  ]);
  expect(plain("a\x00\u202eb\x1b]8;;javascript:x\x1b\\c\td")).toBe("abc\td");
});

test("a link and a match may cross colours", () => {
  const pieces = toPieces("at http://local\x1b[1mhost:1/.", matcherOf("T HTTP"));
  expect(pieces.map(({ text, href, match }) => [text, href, match])).toEqual([
    ["a", undefined, false],
    ["t ", undefined, true],
    ["http", "http://localhost:1/", true],
    ["://local", "http://localhost:1/", false],
    ["host:1/", "http://localhost:1/", false],
    [".", undefined, false],
  ]);
});

test("JSON is painted and indented without a change to its values", () => {
  const json = '{"a": [1, {}], "b,\\":": "}", "n":12345678901234567890}';
  expect(findJSON(`[sidecar] ${json}`)).toEqual({ prefix: "[sidecar] ", json });
  expect(findJSON("{not json}")).toBeUndefined();
  expect(plain(paintJSON(json, false))).toBe(json);
  expect(plain(paintJSON(json, true))).toBe(
    '{\n  "a": [\n    1,\n    {}\n  ],\n  "b,\\":": "}",\n  "n": 12345678901234567890\n}',
  );
});

test.each([
  ["term=a.b(", { level: "info", grep: "(?i)a\\.b\\(" }],
  ["term=/a.b/&level=warn&source=build", { level: "warn", source: "build", grep: "(?i)a.b" }],
  ["term=a&context=1&pod=p", { level: "info", pod: "p" }],
  ["term=//&level=nonsense&source=all", { level: "info" }],
])("the address ?%s is a query", (search, query) => {
  expect(queryOf(readFilters(new URLSearchParams(search)))).toEqual(query);
});
