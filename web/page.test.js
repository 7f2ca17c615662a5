// The main flows.

import assert from "node:assert/strict";
import fs from "node:fs";
import { confirm, press, scenario, see } from "./scenario.js";

scenario("an undo is previewed, held back by a conflict, done and redone", async (w) => {
  const page = await w.open();
  await see(page, ".row", /Edit a.*a\.txt\+1.*call-1 · attempt 2 · main @/);
  await see(page, ".patch .add", "more");
  assert.ok(!page.url().includes(w.access.control_token));

  w.write({ "a.txt": "mine\n" });
  await press(page, "Undo");
  await see(page, "#conflicts", /Something else changed this since.*a\.txt/);
  assert.ok(await page.locator("#confirm").isDisabled());

  w.write({ "a.txt": "one\nmore\n" });
  await press(page, "Check again");
  await see(page, "dialog", "1 path will change");
  assert.equal(w.read("a.txt"), "one\nmore\n");
  await confirm(page, "Undone");
  assert.equal(w.read("a.txt"), "one\n");
  await see(page, ".row[aria-selected=true]", "Undo · Edit a");

  await press(page, "Redo");
  await confirm(page, "Redone");
  assert.equal(w.read("a.txt"), "one\nmore\n");
  await page.locator(".row.step", { hasText: "Edit a" }).click();
  await press(page, "Revert this step");
  await confirm(page, "Reverted");
  assert.equal(w.read("a.txt"), "one\n");
});

scenario("a rewind explains index drift, and does only what was previewed", async (w) => {
  w.write({ "b.txt": "staged\n" });
  w.git("add", "b.txt");
  const page = await w.open();
  await page.locator(".row", { hasText: "Start" }).click();
  await press(page, "Rewind to here");
  await see(page, "#conflicts", "What is staged in git has changed");
  await page.locator("#files-only").check();
  await page.locator("#from-present").check();
  await see(page, "dialog", "2 paths will change");

  w.write({ "late.txt": "after the preview\n" });
  await page.locator("#confirm").click();
  await see(page, "dialog [role=alert]", "changed since the preview");
  assert.equal(w.read("late.txt"), "after the preview\n");
  await see(page, "dialog", "3 paths will change");
  await confirm(page, "Rewound");
  assert.equal(w.read("b.txt"), "two\n");
  assert.equal(w.git("show", ":b.txt"), "staged\n");
});

scenario("what an undo does to git is told above its files, and can be left out", async (w) => {
  await w.post("steps/begin", { title: "Commit" });
  w.write({ "b.txt": "agent\n" });
  w.git("commit", "-qam", "Agent");
  await w.post("steps/end", {});
  const page = await w.open();
  await press(page, "Undo");
  await see(page, "dialog", /1 commit leaves the branch.*1 path will change/);
  await page.locator("#files-only").check();
  await confirm(page, "Undone");
  assert.deepEqual([w.read("b.txt"), w.git("log", "--format=%s")], ["two\n", "Agent\nStart\n"]);
});

scenario("what hooks missed comes first, as text, until it is cleared", async (w) => {
  const page = await w.open();
  await see(page, ".row", "Edit a");
  assert.equal(await page.locator(".missed").count(), 0);

  for (const host of ["<b>vim</b>", "claude", "claude"]) w.sprawlctl(["hook", "run", host], "no event");
  await see(page, "#missed", /Hooks have failed.*claude · 2 times, last at .*not a hook event.*<b>vim<\/b>/);
  assert.ok((await page.locator("#missed").boundingBox()).y < (await page.locator("main").boundingBox()).y);
  await press(page, "Undo");
  await see(page, "dialog .content", /^Hooks have failed.*<b>vim<\/b>.*Edit a/);
  await confirm(page, "Undone");
  await page.locator("#language").click();
  await see(page, "#missed", "claude · 2 次");

  w.sprawlctl(["doctor", "--clear"]);
  await page.locator("#missed .missed").waitFor({ state: "detached" });
});

scenario("the page follows a fork into its workspace", async (w) => {
  const page = await w.open();
  await press(page, "Fork from here");
  await page.getByLabel("Name").fill("try");
  await confirm(page, "Fork verified");
  await see(page, ".row", /Fork of.*try @/);
  assert.equal(await page.locator("#workspace").inputValue(), "shop-try");
  assert.equal(w.read("../shop-try/a.txt"), "one\nmore\n");

  w.write({ "../shop-try/c.txt": "only in the fork\n" });
  await page.reload();
  await press(page, "Checkpoint");
  await confirm(page, "Checkpoint saved");
  await page.locator(".row.edits").click();
  await see(page, ".patch .add", "only in the fork");
  await page.locator("#workspace").selectOption("shop");
  await see(page, ".row[aria-selected=true]", "Edit a");
});

scenario("new steps appear, idle ones fold, and the keyboard reaches everything", async (w) => {
  const page = await w.open();
  await see(page, ".row", "Edit a");
  for (const title of ["Look", "Look again"]) await w.step({ title }, {});
  await see(page, ".fold", "2 steps changed nothing");
  assert.equal(await page.getByRole("option").and(page.locator(".row")).count(), 3);
  for (const key of ["Home", "ArrowDown", "Enter", "ArrowDown"]) await page.keyboard.press(key);
  await see(page, "#detail h2", "Look again");

  await page.keyboard.press("c");
  await see(page, "dialog");
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "hidden" });
  await page.keyboard.press("c");
  await page.keyboard.type("current curl");
  await page.keyboard.press("Enter");
  await see(page, ".row[aria-selected=true]", "current curl");
  await page.keyboard.press("u");
  await see(page, "dialog", "1 path will change");
  await page.keyboard.press("Tab");
  assert.equal(await page.evaluate(() => document.activeElement.id), "confirm");
  await page.keyboard.press("Enter");
  await see(page, "#toast", "Undone");
});

scenario("a private file is marked and never shown, and undo brings it back", async (w) => {
  w.write({ ".gitignore": "dev.db\n", "dev.db": "hush one\n" });
  await w.step({ title: "Drop it" }, { "dev.db": "hush two\n" });
  const page = await w.open();
  await see(page, ".file", /dev\.db.*private.*Saved in the vault/);
  assert.doesNotMatch(await page.locator("body").innerText(), /hush|Not covered/);
  await press(page, "Download the patch");
  await see(page, "#toast", "leaves out the content of 1 file");
  await page.keyboard.press("u");
  await see(page, "dialog .writes", /dev\.db.*private/);
  await page.click("#confirm");
  await see(page, "#toast", "Undone");
  assert.equal(w.read("dev.db"), "hush one\n");
});

scenario("names, titles and content stay text, and gaps are explained", async (w) => {
  const markup = "<img src=x onerror=alert(1)>";
  await w.post("steps/begin", { title: markup, actor: markup });
  w.write({ [`${markup}\u202e#&`]: `${markup}\n`, "node_modules/x.js": "x" });
  if (process.platform === "linux") fs.writeFileSync(Buffer.from(`${w.dir}/caf\xe9`, "latin1"), "not UTF-8\n");
  await w.post("steps/end", {});
  const page = await w.open();
  await see(page, "#detail h2", markup);
  await see(page, ".file summary", `${markup}\\u202e#&`);
  await see(page, ".patch .add", markup);
  if (process.platform === "linux") {
    await page.locator(".file", { hasText: "not UTF-8" }).getByText("History").click();
    await see(page, "#filter", "caf\\udce9");
    await see(page, ".patch .add", "not UTF-8");
  }
  assert.equal(await page.locator("main img").count(), 0);
  await page.locator("#status").click();
  await see(page, ".note", /Not covered.*Generated files.*node_modules/);
});

scenario("a wrong token is asked for again, a link does for one, and the read token says why it only looks", async (w) => {
  const page = await w.open({ token: "wrong" });
  await page.locator("#token").fill(`${w.access.url}/#token=${w.access.read_token}`);
  await press(page, "Open");
  await see(page, "#read-only", "has the read token");
  await press(page, "Undo");
  await see(page, "dialog", "1 path will change");
  for (const control of ["#confirm", "#checkpoint"]) assert.ok(await page.locator(control).isDisabled());
  await see(page, "dialog", "has the read token");

  await press(page, "Cancel");
  await press(page, "Enter a token");
  await press(page, "Cancel");
  await press(page, "Enter a token");
  await page.locator("#token").fill(w.access.control_token);
  await press(page, "Open");
  await press(page, "Checkpoint");
  await confirm(page, "Checkpoint saved");
});

scenario("a narrow screen in Chinese shows one pane at a time", async (w) => {
  const page = await w.open({ locale: "zh-CN", viewport: { width: 375, height: 700 } });
  await page.locator(".row", { hasText: "Edit a" }).click();
  await see(page, "#detail", "还原此步骤");
  assert.ok(await page.locator("#timeline").isHidden());
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  await press(page, "English");
  await press(page, "← Timeline");
  await see(page, ".row", "attempt 2");
});
