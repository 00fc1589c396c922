import { defineConfig } from "vite";

export default defineConfig({
  build: {
    outDir: "../src/willdo/server/page",
    emptyOutDir: true,
    // The content security policy allows no data: addresses.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" },
  },
});
