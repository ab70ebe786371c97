import { defineConfig } from "@playwright/test";

export default defineConfig({
  forbidOnly: true,
  reporter: "list",
  timeout: 300_000,
  workers: 2,
  use: {
    viewport: { width: 1440, height: 900 },
    launchOptions: {
      executablePath: process.env.CHROMIUM,
      args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
    },
  },
});
