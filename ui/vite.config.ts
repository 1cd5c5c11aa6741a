import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let the inspector work wherever its server is mounted.
  base: "./",
  build: {
    outDir: "../dist/ui",
    emptyOutDir: true,
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    // "use client" and its kin mean nothing in a bundle that runs only in a browser.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
