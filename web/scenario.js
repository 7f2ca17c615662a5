// What every browser test starts from, and the few verbs that they share.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Workspace, launch } from "./fixture.js";

const scenarios = [];

/** A test with a workspace in which one step has changed a.txt, or with `bare` one that has no history. */
export function scenario(name, body, { bare = false, timeout = 180_000 } = {}) {
  if (scenarios.push({ name, body, bare, timeout }) === 1) queueMicrotask(runAll);
}

/** Much of a test is waiting for the page's next poll, so several run at once. In Firefox they would take each other's focus. */
function runAll() {
  describe("the page", { concurrency: process.env.FIREFOX ? 1 : 3 }, () => {
    let browser;
    before(async () => (browser = await launch()));
    after(() => browser.close());
    for (const { name, body, bare, timeout } of scenarios) {
      test(name, { timeout }, async (t) => {
        const w = await Workspace.serve(browser, { "a.txt": "one\n", "b.txt": "two\n" });
        t.after(() => w.close());
        if (!bare) {
          await w.post("workspace-checkpoints", { title: "Start" });
          await w.step({ title: "Edit a", receipt: "call-1", attempt: 2 }, { "a.txt": "one\nmore\n" });
        }
        try {
          await body(w, t);
        } catch (error) {
          t.diagnostic(`the page had the faults [${w.faults}], and read: ${(await w.pages.at(-1)?.locator("body").innerText())?.slice(-1500).replaceAll("\n", " | ")}`);
          throw error;
        }
        assert.deepEqual(w.faults, []);
      });
    }
  });
}

export const see = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
export const press = (within, name) => within.getByRole("button", { name, exact: true }).first().click();
export const row = (page, hasText) => page.locator(".row", { hasText }).first();
export const file = (page, path) => page.locator(".file", { has: page.locator(".path", { hasText: path }) }).first();
export const textOf = (page, selector) => page.locator(selector).allTextContents();

export async function confirm(page, message) {
  // A toast lasts for seconds, so the last action's would pass for this one's.
  await page.locator("#toast").evaluate((toast) => toast.replaceChildren());
  await page.locator("#confirm").click();
  await page.locator("dialog").waitFor({ state: "hidden" });
  await see(page, "#toast", message);
}

/** Files named by a pattern with a number in place of #. */
export const numbered = (n, pattern, content) => Object.fromEntries(Array.from({ length: n }, (_, i) => [pattern.replace("#", String(i).padStart(3, "0")), content]));
