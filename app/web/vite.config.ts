import { defineConfig } from "vite";

export default defineConfig({
  base: "./", // so that a proxy can serve the console under any path
  build: {
    outDir: "../rejoinder/console/page",
    emptyOutDir: true,
    assetsInlineLimit: 0, // the content security policy allows no data: fonts
    chunkSizeWarningLimit: 1200,
    cssTarget: ["chrome123", "firefox120", "safari17.5"], // the first with light-dark()
    license: { fileName: "licenses.md" },
    rolldownOptions: { onLog: (level, log, handle) => log.code === "MODULE_LEVEL_DIRECTIVE" || handle(level, log) },
  },
  server: { proxy: { "/api": { target: "http://127.0.0.1:8470", changeOrigin: false } } },
});
