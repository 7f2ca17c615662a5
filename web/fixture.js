// A real workspace, the built sprawlctl serving it, and a browser tab on its page.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium, firefox } from "playwright-core";

const exe = process.platform === "win32" ? ".exe" : "";
const sprawlctl = process.env.SPRAWLCTL ?? fileURLToPath(new URL(`../bin/sprawlctl${exe}`, import.meta.url));

/** A new home folder, and an environment that leads to no other and to no repository above it. */
function sandbox() {
  const home = fs.mkdtempSync(path.resolve(os.tmpdir(), "sprawl-page-"));
  const folders = ["HOME", "USERPROFILE", "AppData", "LocalAppData", "GIT_CEILING_DIRECTORIES"].map((name) => [name, home]);
  return { ...Object.fromEntries(folders), PATH: process.env.PATH, USER: "dev", GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1" };
}

/** Starts Chromium or, if $FIREFOX names one, a stock Firefox through WebDriver BiDi. Neither is to call home. */
export function launch() {
  const env = sandbox();
  process.once("exit", () => fs.rmSync(env.HOME, { recursive: true, force: true }));
  if (process.env.FIREFOX) {
    const firefoxUserPrefs = { "network.dns.disabled": true, "network.captive-portal-service.enabled": false, "network.connectivity-service.enabled": false };
    return firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX, env, firefoxUserPrefs });
  }
  const candidates = process.env.PATH.split(path.delimiter).map((dir) => path.join(dir, `chromium${exe}`));
  const executablePath = process.env.CHROMIUM ?? candidates.find((file) => fs.existsSync(file));
  assert.ok(executablePath, "chromium is not on the PATH; install it, or set CHROMIUM");
  const args = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({ executablePath, env, args });
}

export class Workspace {
  pages = [];
  /** Whatever a page should never do. */
  faults = [];

  /** Commits files and starts serving them, for tabs of the browser. */
  static async serve(browser, files) {
    const w = new Workspace();
    const env = sandbox();
    w.browser = browser;
    w.home = env.HOME;
    w.dir = path.join(w.home, "shop");
    w.options = { cwd: w.dir, env };
    w.write(files);
    w.git("init", "-q", "-b", "main");
    w.git("add", "-A");
    w.git("commit", "-q", "-m", "Start");
    await w.start();
    return w;
  }

  /** Starts the server, on the address that it had before if it had one. */
  async start() {
    const listen = this.access ? ["--listen", new URL(this.access.url).host] : [];
    this.server = spawn(sprawlctl, ["serve", "--json", ...listen], { ...this.options, stdio: ["ignore", "pipe", "inherit"] });
    this.exited = once(this.server, "exit");
    const [line] = await once(createInterface(this.server.stdout), "line");
    this.access = JSON.parse(line);
  }

  async stop() {
    this.server.kill("SIGKILL");
    await this.exited;
  }

  async close() {
    await Promise.all(this.pages.map((page) => page.close()));
    await this.stop();
    fs.rmSync(this.home, { recursive: true });
  }

  sprawlctl(args, input = "") {
    return spawnSync(sprawlctl, args, { ...this.options, input }).status;
  }

  /** Sends what Claude Code would to its hook. */
  hook(hook_event_name, fields = {}) {
    assert.equal(this.sprawlctl(["hook", "run", "claude"], JSON.stringify({ hook_event_name, session_id: "talk", cwd: this.dir, ...fields })), 0);
  }

  git(...args) {
    return execFileSync("git", ["-c", "user.name=Owner", "-c", "user.email=owner@example.com", ...args], this.options).toString();
  }

  /** Content of null removes a file or folder. */
  write(files) {
    for (const [name, content] of Object.entries(files)) {
      const file = path.join(this.dir, name);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      if (content === null) fs.rmSync(file, { recursive: true });
      else fs.writeFileSync(file, content);
    }
  }

  read(name) {
    return fs.readFileSync(path.join(this.dir, name), "utf8");
  }

  has(name) {
    return fs.existsSync(path.join(this.dir, name));
  }

  async post(route, body, run = "main") {
    const headers = { Authorization: `Bearer ${this.access.control_token}` };
    const response = await fetch(`${this.access.url}/api/v1/runs/${run}/${route}`, { method: "POST", headers, body: JSON.stringify(body) });
    const reply = await response.json();
    assert.ok(response.ok, JSON.stringify(reply));
    return reply;
  }

  prompt(title, run = "main") {
    return this.post("workspace-checkpoints", { title, actor: "claude" }, run);
  }

  async step(begin, files, end = {}, run = "main") {
    await this.post("steps/begin", begin, run);
    this.write(files);
    return this.post("steps/end", end, run);
  }

  /** Opens the page, after `prepare` has had the tab. */
  async open({ token = this.access.control_token, place = "", prepare, ...options } = {}) {
    const page = await this.browser.newPage({ viewport: { width: 1360, height: 820 }, locale: "en-US", ...options });
    page.setDefaultTimeout(20_000);
    this.pages.push(page);
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("console", (message) => /Content.Security|Trusted/.test(message.text()) && this.faults.push(message.text()));
    page.on("request", (request) => {
      const url = request.url().split("#")[0].replace(/^blob:/, "");
      if (!url.startsWith(this.access.url) || (token && url.includes(token))) this.faults.push(`requested ${url}`);
    });
    await prepare?.(page);
    await page.goto(`${this.access.url}/#token=${token}&${place}`);
    return page;
  }
}
