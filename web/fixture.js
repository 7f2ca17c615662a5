// A real workspace, the built sprawlctl serving it, and a browser tab on its page.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const exe = process.platform === "win32" ? ".exe" : "";
const sprawlctl = process.env.SPRAWLCTL ?? fileURLToPath(new URL(`../bin/sprawlctl${exe}`, import.meta.url));

/** A new home folder, and an environment that leads to no other and to no repository above it. */
function sandbox() {
  const home = fs.mkdtempSync(path.resolve(os.tmpdir(), "sprawl-page-"));
  const folders = ["HOME", "USERPROFILE", "AppData", "LocalAppData", "GIT_CEILING_DIRECTORIES"].map((name) => [name, home]);
  return { ...Object.fromEntries(folders), PATH: process.env.PATH, USER: "dev", GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1" };
}

export function launch() {
  const candidates = process.env.PATH.split(path.delimiter).map((dir) => path.join(dir, `chromium${exe}`));
  const executablePath = process.env.CHROMIUM ?? candidates.find((file) => fs.existsSync(file));
  assert.ok(executablePath, "chromium is not on the PATH; install it, or set CHROMIUM");
  const env = sandbox();
  process.once("exit", () => fs.rmSync(env.HOME, { recursive: true, force: true }));
  return chromium.launch({ executablePath, env, args: ["--disable-gpu", "--disable-quic"] });
}

export class Workspace {
  /** Commits files and starts serving them. */
  static async serve(files) {
    const w = new Workspace();
    const env = sandbox();
    w.home = env.HOME;
    w.dir = path.join(w.home, "shop");
    w.options = { cwd: w.dir, env };
    w.write(files);
    w.git("init", "-q", "-b", "main");
    w.git("add", "-A");
    w.git("commit", "-q", "-m", "Start");
    w.server = spawn(sprawlctl, ["serve", "--json"], { ...w.options, stdio: ["ignore", "pipe", "inherit"] });
    w.exited = once(w.server, "exit");
    const [line] = await once(createInterface(w.server.stdout), "line");
    w.access = JSON.parse(line);
    return w;
  }

  async close() {
    this.server.kill();
    await this.exited;
    fs.rmSync(this.home, { recursive: true });
  }

  sprawlctl(args, input = "") {
    return spawnSync(sprawlctl, args, { ...this.options, input }).status;
  }

  git(...args) {
    return execFileSync("git", ["-c", "user.name=Owner", "-c", "user.email=owner@example.com", ...args], this.options).toString();
  }

  /** Content of null removes a file. */
  write(files) {
    for (const [name, content] of Object.entries(files)) {
      const file = path.join(this.dir, name);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      if (content === null) fs.rmSync(file);
      else fs.writeFileSync(file, content);
    }
  }

  read(name) {
    return fs.readFileSync(path.join(this.dir, name), "utf8");
  }

  async post(route, body, run = "main") {
    const headers = { Authorization: `Bearer ${this.access.control_token}` };
    const response = await fetch(`${this.access.url}/api/v1/runs/${run}/${route}`, { method: "POST", headers, body: JSON.stringify(body) });
    const reply = await response.json();
    assert.ok(response.ok, JSON.stringify(reply));
    return reply;
  }

  async step(begin, files, end = {}, run = "main") {
    await this.post("steps/begin", begin, run);
    this.write(files);
    return this.post("steps/end", end, run);
  }

  /** Opens the page. Whatever it should never do is collected in faults. */
  async open(browser, { token = this.access.control_token, ...options } = {}) {
    const page = await browser.newPage({ viewport: { width: 1360, height: 820 }, locale: "en-US", ...options });
    page.setDefaultTimeout(20_000);
    this.faults ??= [];
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && this.faults.push(message.text()));
    page.on("request", (request) => {
      const url = request.url().split("#")[0];
      if (!url.startsWith(this.access.url) || (token && url.includes(token))) this.faults.push(`requested ${url}`);
    });
    await page.goto(`${this.access.url}/#token=${token}`);
    return page;
  }
}
