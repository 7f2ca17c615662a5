// An action happens once, where the page says, and is told truthfully.

import assert from "node:assert/strict";
import { confirm, press, row, scenario, see, textOf } from "./scenario.js";

/** The next write reaches the server, and its reply does not reach the page. */
function loseReply(page) {
  return page.evaluate(() => {
    const real = window.fetch;
    window.fetch = async (url, options) => {
      const response = await real(url, options);
      if (!options.body?.includes("operation_key")) return response;
      window.fetch = real;
      throw new TypeError("the connection was lost");
    };
  });
}

scenario("a write whose reply is lost is repeated with its key, and so done once", async (w) => {
  await w.step({ title: "Edit b" }, { "b.txt": "changed\n" });
  const page = await w.open();
  for (const [action, message] of [["Undo", "Undone"], ["Checkpoint", "Checkpoint saved"]]) {
    await press(page, action);
    await loseReply(page);
    await page.locator("#confirm").click();
    await see(page, "dialog", "may or may not have been done");
    w.write({ "between.txt": action });
    await confirm(page, message);
  }
  assert.deepEqual([w.read("a.txt"), w.read("b.txt")], ["one\nmore\n", "two\n"]);
  await see(page, ".row.mark[aria-selected=true]");
  assert.deepEqual([await textOf(page, ".row.travel .title"), await textOf(page, ".row.mark .title")], [["Undo · Edit b"], ["Checkpoint", "Start"]]);
});

scenario("Back closes a dialog, and a fork that is gone leaves nothing to press", async (w) => {
  const { id } = await w.post("workspace-checkpoints", {});
  await w.post("workspace-checkpoints/fork", { confirm: true, name: "try", target_checkpoint_id: id });
  const page = await w.open();
  await see(page, ".row", "Edit a");
  await page.locator("#workspace").selectOption("shop-try");
  await press(page, "Checkpoint");
  await see(page, "#where", "In shop-try, run try");
  await page.evaluate(() => history.back());
  await page.locator("dialog").waitFor({ state: "hidden" });
  await see(page, ".row", "Edit a");

  // The menu is kept from learning of the removal, as between two polls.
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));
  w.write({ "../shop-try": null });
  await page.locator("#workspace").selectOption("shop-try");
  await see(page, "#trouble", "not served");
  assert.equal(await page.locator("#workspace").inputValue(), "shop-try");
  assert.equal(await page.locator("#actions button:enabled, #detail button:visible, .row").count(), 0);
  await page.getByText("Go to the served workspace").click();
  await see(page, ".row", "Edit a");
});

scenario("the page follows a new run, or says that it has not, and dialogs name the run", async (w) => {
  const page = await w.open();
  await see(page, "#empty", "Nothing here yet");
  const converse = async (run, prompt) => {
    await w.prompt(prompt, run);
    await w.step({ title: `Work in ${run}` }, { [run]: "x\n" }, {}, run);
  };
  await converse("claude-1", "First talk");
  await see(page, ".row", "Work in claude-1");
  await converse("claude-2", "Second talk");
  await row(page, "Work in claude-2").click();
  assert.deepEqual(await textOf(page, "#runs strong"), ["Second talk", "First talk"]);

  await converse("claude-3", "Third talk");
  await see(page, "#newer", "Third talk");
  await press(page, "Undo");
  await see(page, "dialog", /In shop, run claude-2 · Second talk.*Work in claude-2/);
  await press(page, "Cancel");
  await page.getByText("Go there").click();
  await see(page, ".row", "Work in claude-3");
}, { bare: true });

scenario("an edit between two prompts is the person's, in the timeline and in a rewind", async (w) => {
  // The person's file comes last in a list that is too long.
  w.git("config", "sprawl.maxPreviewChanges", "2");
  await w.prompt("First", "claude-1");
  await w.step({ title: "Edit a", actor: "claude" }, { "a.txt": "agent\n" }, {}, "claude-1");
  w.write({ "notes.txt": "mine\n" });
  await w.prompt("Second", "claude-1");
  await w.step({ title: "Edit b", actor: "claude" }, { "b.txt": "agent\n" }, {}, "claude-1");
  const page = await w.open();
  await see(page, ".row.edits", /notes\.txt.*edited by hand/);
  assert.deepEqual(await textOf(page, ".row .title"), ["Second", "Edit b", "Edits outside any step", "First", "Edit a"]);
  assert.deepEqual(await textOf(page, ".row.nested .title"), ["Edit b", "Edit a"]);
  assert.doesNotMatch(await page.locator(".row.edits").innerText(), /claude/);
  await row(page, "Second").click();
  await see(page, "#detail", /What its steps changed.*b\.txt/);
  assert.deepEqual(await textOf(page, ".file .path"), ["b.txt"]);

  await row(page, "First").click();
  await press(page, "Rewind to here");
  await see(page, "dialog .writes summary", /delete.*notes\.txt.*edited by hand/);
  await press(page, "Keep those");
  await see(page, "dialog", "2 paths will change");
  await confirm(page, "Rewound");
  assert.deepEqual([w.read("a.txt"), w.read("notes.txt")], ["one\n", "mine\n"]);
}, { bare: true });

scenario("the selection stays on a running step that ends with no change", async (w) => {
  await w.post("steps/begin", { title: "Look" });
  const page = await w.open();
  await row(page, "running").click();
  await see(page, "#detail .live", "No file changed");
  await press(page, "Undo");
  await see(page, "dialog", "Still open: Look");
  await press(page, "Cancel");
  await press(page, "Checkpoint");
  await see(page, "dialog", "Still open: Look");
  await page.locator("#confirm").click();
  await see(page, "dialog [role=alert]", "Wait until it ends");
  await press(page, "Cancel");
  await w.post("steps/end", {});
  await see(page, ".fold", "1 step changed nothing");
  await see(page, ".row[aria-selected=true]", "Look");
  await see(page, "#detail h2", "Look");
  assert.equal(await page.getByText("Revert this step").count(), 0);
});

scenario("a step that arrives during a click does not take the click away", async (w) => {
  const page = await w.open();
  await see(page, ".row .counts");
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true, configurable: true }));
  await w.step({ title: "Edit b" }, { "b.txt": "changed\n" });
  await row(page, "Start").hover();
  await page.mouse.down();
  // The page polls, and has the time to draw what it finds.
  const polled = page.waitForResponse(/\/api\//);
  await page.evaluate(() => {
    delete document.hidden;
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await polled;
  await page.waitForTimeout(300);
  await page.mouse.up();
  await see(page, ".row", "Edit b");
  await see(page, "#detail h2", "Start");
});

scenario("what was not saved is told at its own step, and again after the undo", async (w) => {
  w.git("config", "sprawl.skip", "*.db");
  w.write({ ".gitignore": "*.db\nnode_modules\n", "dev.db": "rows\n", "node_modules/x.js": "x" });
  await w.step({ kind: "command", command: ["make"] }, { "b.txt": "built\n" });
  await w.step({ kind: "command", command: ["rm", "dev.db"] }, { "dev.db": null });
  const page = await w.open();
  await see(page, "#unsaved", /deleted.*dev\.db/);
  await see(page, ".row", /rm dev\.db.*not saved/);
  assert.doesNotMatch(await page.locator("#detail").innerText(), /No file changed|node_modules/);
  await row(page, "make").click();
  await see(page, ".patch .add", "built");
  assert.doesNotMatch(await row(page, "make").innerText() + await page.locator("#detail").innerText(), /partial|not saved|Not covered|node_modules|dev\.db/);

  await press(page, "Undo");
  await see(page, "dialog", /Cannot come back.*dev\.db/);
  await page.locator("#confirm").click();
  await see(page, "dialog", /^Nothing was written.*Cannot come back.*dev\.db/);
  assert.equal(await page.locator("#toast").innerText(), "");

  await press(page, "Close");
  await w.step({ title: "Clean" }, { node_modules: null, "b.txt": null });
  await row(page, "Clean").click();
  await see(page, "#unsaved", /deleted.*node_modules.*Generated files/);
  await press(page, "Undo");
  await page.locator("#confirm").click();
  await see(page, "dialog", /^Undone, but not all of it.*Cannot come back.*node_modules/);
});
