// Fixtures that start the real binary, named by STEADY.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test as base } from "@playwright/test";

export const TOKEN = "browser-token";

export async function withSteady(command, use, options = {}) {
  const { listen = "127.0.0.1:0", flags = [], config = "", env = {} } = options;
  const cwd = await mkdtemp(join(tmpdir(), "steady-end2end-"));
  await writeFile(join(cwd, "steady.toml"), config);
  const child = spawn(process.env.STEADY, [command, "--listen", listen, ...flags], {
    cwd,
    env: { STEADY_ADMIN_TOKEN: TOKEN, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const [line] = await once(createInterface({ input: child.stdout }), "line");
  try {
    await use(line.match(/http:\S+/)[0]);
  } finally {
    child.kill();
    await exited;
    await rm(cwd, { recursive: true });
  }
}

export const test = base.extend({
  // The address of the simulated project.
  demo: [({ browserName: _ }, use) => withSteady("demo", use), { scope: "worker" }],
  // The address of a server with nothing in it.
  empty: ({ browserName: _ }, use) => withSteady("serve", use),
});
