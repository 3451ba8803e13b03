import { defineConfig } from "vitest/config";

const browserTimeouts = {
  testTimeout: 300_000,
  hookTimeout: 300_000,
  expect: { poll: { timeout: Number(process.env.E2E_TIMEOUT ?? 120_000) } },
};

export default defineConfig({
  build: {
    // One script and one style sheet under fixed names, so that a snapshot can inline them.
    modulePreload: false,
    license: { fileName: "licenses.md" },
    rolldownOptions: { output: { entryFileNames: "assets/app.js", assetFileNames: "assets/app[extname]" } },
  },
  test: {
    projects: [
      { test: { name: "unit", include: ["src/**/*.test.ts"], testTimeout: 60_000 } },
      { test: { name: "e2e", include: ["e2e/*.test.ts"], fileParallelism: false, isolate: false, ...browserTimeouts } },
      { test: { name: "bench", include: ["bench/compare.ts"], ...browserTimeouts, testTimeout: 900_000 } },
    ],
  },
});
