// Nothing is a dead end: the page has the ways on that the command line has.

import assert from "node:assert/strict";
import fs from "node:fs";
import { confirm, file, numbered, press, row, scenario, see, textOf } from "./scenario.js";

scenario("more conflicts than a preview lists are kept with one press, above the list", async (w) => {
  await w.step({ title: "Many" }, { ...numbered(270, "src/#.txt", "agent\n"), "b.txt": "agent\n" });
  w.write(numbered(270, "src/#.txt", "mine\n"));
  const page = await w.open();
  await press(page, "Undo");
  await see(page, "#conflicts", "270 conflicts");
  const top = async (selector) => (await page.locator(selector).first().boundingBox()).y;
  assert.ok((await top("#conflicts .buttons")) < (await top("#conflicts .path")));
  await press(page, "and 244 more");
  await see(page, "#conflicts .path", "src/100.txt");
  await press(page, "Keep these, and do the rest");
  await see(page, "dialog", "1 path will change");
  await confirm(page, "Undone");
  assert.deepEqual([w.read("b.txt"), w.read("src/269.txt")], ["two\n", "mine\n"]);
});

scenario("a conflict is got past by a take-back, or by a rewind", async (w) => {
  w.write({ "a.txt": "mine\n" });
  const page = await w.open();
  await press(page, "Undo");
  await press(page, "Rewind to before it instead");
  await see(page, "dialog", /Rewind to this point.*a\.txt.*edited by hand/);
  await press(page, "Cancel");
  await press(page, "Undo");
  await press(page.locator("#conflicts"), "Take back");
  await see(page, "dialog", "Make these files as they were");
  await page.locator("dialog summary .path").click();
  await see(page, "dialog .patch .remove", "mine");
  await confirm(page, "Taken back");
  assert.equal(w.read("a.txt"), "one\n");
});

scenario("one file is got back from a step, a preview, a checkpoint and an edit; a turn goes whole", async (w) => {
  await w.step({ title: "Three" }, { "b.txt": "agent\n", "c.txt": "agent\n", "d.txt": "agent\n" });
  const page = await w.open();
  await press(file(page, "c.txt"), "Revert");
  await confirm(page, "Reverted");
  assert.deepEqual([w.has("c.txt"), w.has("d.txt")], [false, true]);
  await press(file(page, "c.txt"), "Use this version");
  await confirm(page, "Taken back");
  assert.equal(w.read("c.txt"), "agent\n");

  await press(page, "Revert this step");
  await press(page.locator("dialog summary", { hasText: "d.txt" }), "Only this");
  await see(page, "dialog", "1 path will change");
  await confirm(page, "Reverted");
  assert.deepEqual([w.has("c.txt"), w.has("d.txt")], [true, false]);

  await page.locator(".row.mark").click();
  await page.getByText("Changed since then").click();
  await press(page.locator("details .file", { hasText: "b.txt" }), "Take back");
  await confirm(page, "Taken back");
  assert.equal(w.read("b.txt"), "two\n");

  // The checkpoint before the edit covers only the step's own file.
  await w.step({ title: "Scoped", paths: ["e.txt"] }, { "e.txt": "agent\n" });
  w.write({ "a.txt": null });
  await w.prompt("Last");
  for (const name of ["f.txt", "g.txt"]) await w.step({ title: name }, { [name]: "agent\n" });
  await see(page, ".row", "g.txt");
  await press(page, "Undo");
  await page.locator("#turn").check();
  await see(page, "dialog", /Last.*2 paths will change/);
  await confirm(page, "Undone");
  assert.deepEqual([w.has("f.txt"), w.has("g.txt")], [false, false]);
  await page.locator(".row.edits").click();
  await press(file(page, "a.txt"), "Restore");
  await confirm(page, "Restored");
  assert.equal(w.read("a.txt"), "one\nmore\n");
});

scenario("a search finds prompts, names and files in every run, and a file has a history", async (w) => {
  await w.prompt("Add coupons", "claude-1");
  await w.step({ title: "Write it" }, { "src/cart.go": "package cart\n", "a.txt": "third\n" }, {}, "claude-1");
  const page = await w.open({ place: "run=main" });
  await row(page, "Start").click();
  await press(page, "Name it");
  await page.locator("#name").fill("green");
  await confirm(page, "Names saved");
  await see(page, ".row", /Start.*green/);
  const search = async (text) => {
    await page.keyboard.press("Escape");
    await page.keyboard.press("/");
    await page.locator("#text").fill(text);
    await page.keyboard.press("Enter");
  };
  await search("COUPON");
  await see(page, "#detail", /Add coupons.*src\/cart\.go/);
  await search("gree");
  await see(page, "#detail h2", "Start");
  let answer;
  const asked = new Promise((resolve) => (answer = resolve));
  await page.route(/text=nowhere/, (route) => asked.then(() => route.continue()));
  await search("nowhere");
  await see(page, "#empty", "Searching…");
  await see(page, "#filter", "Found in all runs");
  answer();
  await see(page, "#empty", "No prompt, step or edit matches");
  await search("cart.g");
  await see(page, "#detail h2", "Write it");
  await file(page, "a.txt").getByText("History").click();
  await see(page, ".row", "Edit a");
  assert.deepEqual(await textOf(page, ".row.step .title"), ["Write it", "Edit a"]);
  await see(page, ".patch .add", "third");
  assert.deepEqual(await textOf(page, ".file .path"), ["a.txt"]);
  await press(page, "Revert this step");
  await see(page, "#where", "run claude-1");
});

scenario("every file of a large step can be reached, folders are not counted, and the patch is whole", async (w) => {
  await w.step({ title: "Many" }, numbered(510, "d#/f.txt", "x\n"));
  const page = await w.open();
  await see(page, ".row", "510 files: d000/f.txt");
  for (const _ of [1, 2]) await page.getByText("Show more files").click();
  await file(page, "d509/f.txt").locator(".path").click();
  await file(page, "d509/f.txt").locator(".patch .add").waitFor();
  assert.equal(await page.locator(".file").count(), 510);
  if (process.env.FIREFOX) return; // its driver reports no download
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download the patch").click()]);
  assert.equal(fs.readFileSync(await download.path(), "utf8").match(/^diff --git/gm).length, 510);
});

scenario("a fork outlives the server, and is read, applied and removed", async (w) => {
  const { id } = await w.post("workspace-checkpoints", {});
  await w.post("workspace-checkpoints/fork", { confirm: true, name: "try", target_checkpoint_id: id });
  w.write({ "../shop-try/b.txt": "tried\n", "../shop-try/a.txt": "theirs\n", "a.txt": "ours\n" });
  await w.stop();
  await w.start();
  const page = await w.open({ place: "at=forks" });
  await see(page, ".fork", /shop-try.*2 files changed, 2 still to apply.*tried/);
  assert.deepEqual(await textOf(page, "#workspace option"), ["shop", "shop-try"]);
  await press(page, "Apply here");
  await press(page, "Take these back instead");
  await confirm(page, "Taken back");
  await press(page, "Apply here");
  await confirm(page, "Applied");
  assert.deepEqual([w.read("a.txt"), w.read("b.txt")], ["theirs\n", "tried\n"]);

  await page.locator("#forks").click();
  await press(page, "Remove");
  await confirm(page, "Fork removed");
  await see(page, ".fork .tag", "removed");
  assert.ok(!w.has("../shop-try"));
});

scenario("the status names what is private and lost, and a .git, a folder and the workspace are recovered", async (w) => {
  w.write({ ".gitignore": ".env\n", ".env": "hush\n", "docs/guide.md": "words\n" });
  await w.post("workspace-checkpoints", {});
  w.write({ ".git": null });
  const page = await w.open({ place: "at=status" });
  await press(page.locator(".item", { hasText: "Deleted since the last checkpoint" }), "Recover");
  await confirm(page, "Recovered");
  assert.equal(w.git("log", "--format=%s"), "Start\n");

  w.write({ docs: null });
  await page.locator("#status").click();
  await see(page, "#private", ".env");
  await see(page, ".file", /docs\/guide\.md.*deleted/);
  assert.doesNotMatch(await page.locator("body").textContent(), /hush/);
  await press(page.locator("#detail form"), "Recover");
  await confirm(page, "Recovered");
  assert.equal(w.read("docs/guide.md"), "words\n");

  w.write({ "../shop": null });
  await press(page.locator("#missing"), "Recover");
  await confirm(page, "Recovered");
  await page.locator("#missing").waitFor({ state: "detached" });
  assert.deepEqual([w.read(".env"), w.read("a.txt")], ["hush\n", "one\nmore\n"]);
});

scenario("a load that fails is tried again", async (w) => {
  let failing = true;
  const page = await w.open({ prepare: (tab) => tab.route(/\/changes\?/, (route) => (failing ? route.abort() : route.continue())) });
  await see(page, "#detail [role=alert]", "not answering");
  failing = false;
  await see(page, ".patch .add", "more");
  await see(page, ".row .counts", "+1");
});

scenario("a hung or stopped server locks no dialog", async (w, t) => {
  if (process.platform === "win32") return t.skip("needs SIGSTOP");
  const page = await w.open();
  await press(page, "Undo");
  await see(page, "dialog", "1 path will change");
  w.server.kill("SIGSTOP");
  await page.locator("#confirm").click();
  await press(page, "Close");
  await see(page, "#trouble", "not answering");
  w.server.kill("SIGCONT");
  await see(page, "#toast", "Undone");

  await press(page, "Redo");
  await see(page, "dialog", "1 path will change");
  await w.stop();
  await page.locator("#confirm").click();
  await see(page, "dialog", "may or may not have been done");
  await w.start();
  await page.locator("#token").fill(w.access.control_token);
  await press(page, "Open");
  await see(page, ".row", "Undo · Edit a");
});
