// Takes docs/timeline.png: npm run screenshot. Given a folder, it puts the other looks there too.

import path from "node:path";
import { fileURLToPath } from "node:url";
import { Workspace, launch } from "./fixture.js";

const cart = (fields, total) => `package cart

// A Cart is what a customer is about to buy.
type Cart struct {
	Items []Item
${fields}}

// Total is the price in cents.
func (c Cart) Total() int {
	sum := 0
	for _, item := range c.Items {
		sum += item.Price * item.Count
	}
${total}
}
`;
const coupon = `package cart

// A Coupon takes a share off the total.
type Coupon struct{ Percent int }

func (c Coupon) Off(sum int) int { return sum * c.Percent / 100 }
`;

const browser = await launch();
const w = await Workspace.serve(browser, { ".gitignore": ".env\n", "go.mod": "module shop\n", "cart/cart.go": cart("", "\treturn sum"), "legacy/prices.csv": "tea,300\nmug,900\n" });
try {
  const run = "claude-7f3a";
  const edit = (title, files) => w.step({ title, actor: "claude" }, files, {}, run);
  const command = (line, files, end) => w.step({ kind: "command", command: [line], actor: "claude" }, files, end, run);
  w.write({ ".env": "PORT=8080\n" });
  await w.prompt("Write a README", "codex-21c9");
  await w.step({ title: "Write README.md", actor: "codex" }, { "README.md": "# Shop\n" }, {}, "codex-21c9");
  await w.prompt("Add coupons to the cart", run);
  await command("rm -r legacy", { legacy: null });
  await w.post("workspace-checkpoints/undo", { confirm: true, actor: "dev" }, run);
  w.write({ "README.md": "# Shop\n\nNow with coupons.\n" });
  await w.prompt("Keep the old prices. Take the coupon off the total", run);
  for (const line of ["git status", "grep -r Total .", "go vet ./..."]) await command(line, {});
  await command("go test ./...", {}, { exit: 1 });
  await edit("Apply a coupon to the total", { "cart/coupon.go": coupon, "cart/cart.go": cart("\tCoupon Coupon\n", "\treturn sum - c.Coupon.Off(sum)") });

  const open = async (options) => {
    const page = await w.open(options);
    await page.locator(".row .minus").nth(1).waitFor();
    await page.locator(".patch").nth(1).waitFor({ state: "attached" });
    return page;
  };
  await (await open({ deviceScaleFactor: 1.5, viewport: { width: 1280, height: 790 } })).screenshot({ path: fileURLToPath(new URL("../docs/timeline.png", import.meta.url)) });

  const folder = process.argv[2];
  if (folder) {
    const { id } = await w.post("workspace-checkpoints", {}, run);
    await w.post("workspace-checkpoints/fork", { confirm: true, name: "try", target_checkpoint_id: id });
    w.write({ "cart/cart.go": "edited by hand\n", legacy: null, "../shop-try/go.mod": "module store\n" });
    for (const [name, options] of Object.entries({ wide: { viewport: { width: 1280, height: 790 } }, narrow: { viewport: { width: 390, height: 790 }, colorScheme: "dark", locale: "zh-CN" } })) {
      const page = await w.open(options);
      for (const [what, selector] of Object.entries({ timeline: "#text", conflict: "#undo", step: ".row.step", status: "#status", forks: "#forks" })) {
        await page.locator(selector).first().click();
        await page.waitForTimeout(2000);
        await page.screenshot({ path: path.join(folder, `${name}-${what}.png`) });
        await page.keyboard.press("Escape");
      }
    }
  }
} finally {
  await w.close();
  await browser.close();
}
