// What happened can be read, in either language and in a history of any length.

import assert from "node:assert/strict";
import fs from "node:fs";
import { file, press, row, scenario, see, textOf } from "./scenario.js";

scenario("each kind of change shows as itself, down to the words", async (w) => {
  const long = (word) => `${"x".repeat(2500)} ${word} ${"y ".repeat(900)}\n`;
  w.write({ "long.txt": long("before"), "ends.txt": "a\nb\n", "old.txt": "moved\n", "run.sh": "true\n", "words.txt": "return sum + tax, nil\n" });
  await w.post("steps/begin", { title: "All kinds" });
  w.write({ "long.txt": long("after"), "ends.txt": "a\r\nb\r\n", "old.txt": null, "new.txt": "moved\n", "empty.txt": "", "words.txt": "return total + tax, err\n" });
  for (const name of ["run.sh", "new.txt"]) fs.chmodSync(`${w.dir}/${name}`, 0o755);
  await w.post("steps/end", {});
  const page = await w.open();
  const shows = (path, text) => file(page, path).filter({ hasText: text }).waitFor();
  await shows("empty.txt", "A new, empty file");
  await shows("ends.txt", /Only the line endings changed: LF → CRLF.*a␍/);
  await shows("old.txt → new.txt", "Moved, with its content unchanged");
  if (process.platform !== "win32") for (const name of ["run.sh", "new.txt"]) await shows(name, "mode changed from 644 to 755");
  await shows("words.txt", "total");
  assert.deepEqual(await textOf(file(page, "words.txt"), "mark"), ["sum", "nil", "total", "err"]);
  await shows("long.txt", "after");
  assert.deepEqual(await textOf(file(page, "long.txt"), "mark"), ["before", "after"]);
  assert.ok((await file(page, "long.txt").innerText()).length < 1000);
  await file(page, "long.txt").getByText("characters").first().click();
  await shows("long.txt", "x".repeat(2500));

  const latin = (text) => Buffer.from(text, "latin1");
  w.write({ "unseen.txt": "first line\n\tsecond line\n", "latin.txt": latin("caf\xe9\n") });
  await w.step({ title: "Unseen" }, { "unseen.txt": "\ufefffirst line\n    second line\n", "latin.txt": latin("caf\xe8\n") });
  await row(page, /Unseen.*latin/).click();
  await shows("latin.txt", "not UTF-8");
  await shows("unseen.txt", "\\ufeff");
  assert.deepEqual(await textOf(file(page, "unseen.txt"), "mark"), ["→\t", "\\ufeff", "    "]);

  await w.post("steps/begin", { title: "No files" });
  w.git("branch", "feat");
  await w.post("steps/end", {});
  await row(page, "No files").click();
  await see(page, "#detail", "No file changed, but git did: branch feat created");
});

scenario("a command reads as it was typed, and a failed one is not folded away", async (w) => {
  const heredoc = `cat > x <<'EOF'\n${"a line\n".repeat(200)}EOF`;
  await w.step({ command: ["grep 'a b' *.txt"] }, {}, { exit: 2 });
  await w.step({ command: ["git", "commit", "-m", "it's done"] }, { y: "y\n" });
  await w.step({ command: ["sh", "-c", heredoc] }, { "deep/down/x": "x\n" });
  const page = await w.open();
  await see(page, ".row .files", "deep/down/x");
  assert.deepEqual(await textOf(page, ".row .command"), ["cat > x <<'EOF' …", `git commit -m "it's done"`, "grep 'a b' *.txt"]);
  await see(page, ".row", /grep.*exit 2/);
  assert.deepEqual(await textOf(page, "#detail pre"), [heredoc]);
  await see(page, ".file");
  assert.ok((await page.locator(".file").boundingBox()).y < 600);

  const prompt = `${"Say more. ".repeat(18)}The end`;
  await w.prompt(prompt);
  await row(page, "Say more").click();
  await see(page, "#detail pre", prompt);
});

scenario("a subagent's step is shown as its own, and stays with the prompt that began it", async (w) => {
  const helper = { agent_id: "a7ec", agent_type: "Explore" };
  const call = (name, by) => {
    const fields = { tool_name: "Bash", tool_use_id: name, tool_input: { command: `touch ${name}` }, ...by };
    w.hook("PreToolUse", fields);
    w.write({ [name]: "" });
    w.hook("PostToolUse", fields);
  };
  w.hook("UserPromptSubmit", { prompt: "First" });
  w.hook("SubagentStart", helper);
  call("early", helper);
  w.hook("UserPromptSubmit", { prompt: "Second" });
  call("own");
  call("late", helper);
  const page = await w.open();
  await see(page, ".row:not(.nested)", /touch late.*Explore \w+.*for “First”/);
  assert.deepEqual(await textOf(page, ".row .title"), ["touch late", "Second", "touch own", "First", "touch early"]);
  assert.deepEqual(await textOf(page, ".row:has(.subagent) .title"), ["touch late", "touch early"]);
  await see(page, "#detail dl", /SubagentExplore \w+PromptFirst/);
  await press(page, "Undo");
  await see(page, "dialog .subject", /touch late Explore/);
  await page.evaluate(() => (location.hash = "text=explore"));
  await see(page, "#filter", "Found in all runs");
  await see(page, ".row", "touch early");
  assert.deepEqual(await textOf(page, ".row.step .title"), ["touch late", "touch early"]);
}, { bare: true });

scenario("a step has a link, Back returns to it, the arrows work after any click, and days are told", async (w) => {
  await w.step({ title: "Edit b" }, { "b.txt": "changed\n" });
  const page = await w.open();
  await row(page, "Edit a").click();
  await page.reload();
  await see(page, ".row[aria-selected=true]", "Edit a");
  await row(page, "Start").click();
  await see(page, "#detail h2", "Start");
  await page.evaluate(() => history.back());
  await see(page, "#detail h2", "Edit a");

  await row(page, "Edit b").click();
  await see(page, "#detail h2", "Edit b");
  await page.keyboard.press("ArrowDown");
  await see(page, "#detail h2", "Edit a");
  await file(page, "a.txt").locator(".path").click();
  await page.keyboard.press("ArrowUp");
  await see(page, "#detail h2", "Edit b");

  await page.clock.setFixedTime(Date.now() + 24 * 3600_000);
  await see(page, ".row time", /^[A-Z][a-z]{2} \d+, /);
  await page.evaluate(() => (location.hash = "at=0123456789"));
  await see(page, "#detail", "not in this timeline");
});

scenario("conflicts, git and refusals are in Chinese, and name no flag", async (w) => {
  w.git("branch", "feat");
  await w.post("steps/begin", { title: "1" });
  w.git("branch", "-D", "feat");
  w.write({ "b.txt": "agent\n" });
  await w.post("steps/end", {});
  w.write({ "b.txt": "mine\n" });
  const page = await w.open({ locale: "zh-CN" });
  const isChinese = async () => assert.doesNotMatch(await page.locator("dialog").innerText(), /--|[a-z]+ [a-z]+ [a-z]+/);
  await see(page, ".row", "删除了分支 feat");
  await press(page, "撤销");
  await see(page, "dialog", /手动修改.*恢复分支 feat/);
  await isChinese();
  await press(page, "取消");
  await press(page, "从此处分叉");
  await page.locator("#name").fill("main");
  await page.locator("#confirm").click();
  await see(page, "dialog [role=alert]", "请换一个名称");
  await isChinese();
});

/** Opens the page, and counts what it asks of the API until it has drawn all that is in view. Polls are held back. */
async function cost(w, place) {
  const prepare = (tab) => tab.addInitScript(() => {
    Object.defineProperty(document, "hidden", { value: true });
    const real = window.fetch;
    window.cost = { requests: 0, bytes: 0 };
    window.fetch = async (...request) => {
      const response = await real(...request);
      const { size } = await response.clone().blob();
      window.cost = { requests: window.cost.requests + 1, bytes: window.cost.bytes + size };
      return response;
    };
  });
  const page = await w.open({ place, prepare, viewport: { width: 1360, height: 700 } });
  await see(page, ".patch .add");
  await page.waitForFunction(() => {
    const { top, bottom } = document.querySelector("#timeline").getBoundingClientRect();
    const inView = (element) => element.getBoundingClientRect().bottom > top && element.getBoundingClientRect().top < bottom;
    return [...document.querySelectorAll(".row.step")].filter(inView).every((element) => element.querySelector(".plus"));
  });
  return page.evaluate(() => window.cost);
}

// STEPS=10000 takes some minutes, nearly all of them to make the history.
scenario("a long history opens with the work of a short one, at its newest step or at any", async (w, t) => {
  const total = Number(process.env.STEPS ?? 120);
  const steps = [];
  const grow = async (n) => {
    while (steps.length < n) steps.push((await w.step({ title: "Edit", paths: ["a.txt"] }, { "a.txt": `${steps.length}\n` })).step);
  };
  await w.prompt("Start");
  await grow(10);
  const short = await cost(w);
  await grow(total);
  const [long, linked] = [await cost(w), await cost(w, `at=${steps[total >> 1]}`)];
  t.diagnostic(JSON.stringify({ 10: short, [total]: long, linked }));
  assert.ok(long.requests <= short.requests && long.bytes < 1.5 * short.bytes);
  assert.ok(linked.requests <= short.requests + 4 && linked.bytes < 4 * short.bytes);
}, { bare: true, timeout: 3600_000 });

/** Answers for the log with made-up entries, since so many would take minutes to make. */
function madeUp(entries, asked = []) {
  return (page) => page.route(/workspace-checkpoints\?/, (route) => {
    const query = new URL(route.request().url()).searchParams;
    const top = Number(query.get("before") ?? 10_001) - 1;
    const seqs = Array.from({ length: Math.min(top, query.get("limit")) }, (_, i) => top - i);
    const rest = { hook_failures: [], checkpoints: [], steps: [], prompts: [], edits: [], storage: { used: 1, quota: 2, checkpoints: 10_000 } };
    asked.push(top);
    return route.fulfill({ json: { ...rest, ...entries(seqs), next: seqs.at(-1) > 1 ? seqs.at(-1) : undefined } });
  });
}

scenario("10,000 entries are paged in, and only those in view are drawn", async (w) => {
  const real = await w.post("workspace-checkpoints", {});
  const page = await w.open({ prepare: madeUp((seqs) => ({ checkpoints: seqs.map((seq) => ({ ...real, id: `c${seq}`, seq, title: `Entry ${seq}.` })) })) });
  await see(page, ".row", "Entry 10000.");
  while (!(await page.getByText("Entry 1.", { exact: true }).count())) await page.keyboard.press("End");
  assert.equal(await page.locator(".row").last().getAttribute("aria-posinset"), "10000");
  assert.ok((await page.locator(".row").count()) < 30);
});

scenario("10,000 steps that changed nothing are read only as far as is asked", async (w) => {
  const real = await w.step({ title: "Look" }, {});
  const asked = [];
  const page = await w.open({ prepare: madeUp((seqs) => ({ steps: seqs.map((seq) => ({ ...real, step: `s${seq}`, seq })) }), asked) });
  await see(page, ".fold", "45 steps changed nothing");
  await row(page, "Show older entries").click();
  await see(page, ".fold", "135 steps changed nothing");
  assert.equal(new Set(asked).size, 3);
});
