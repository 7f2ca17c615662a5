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

const w = await Workspace.serve({ ".gitignore": "dist/\n", "go.mod": "module shop\n", "cart/cart.go": cart("", "\treturn sum"), "legacy/prices.csv": "tea,300\nmug,900\n" });
const browser = await launch();
try {
  let calls = 0;
  const agent = (title, more) => ({ title, actor: "agent", receipt: `call-${++calls}`, ...more });
  const command = (line, more) => agent("", { kind: "command", command: line.split(" "), ...more });
  await w.step(agent("Write README.md"), { "README.md": "# Shop\n" }, {}, "docs");
  await w.post("workspace-checkpoints", { title: "Add coupons to the cart", actor: "dev" });
  await w.step(agent("Write cart/cart_test.go"), { "cart/cart_test.go": 'package cart\n\nimport "testing"\n\nfunc TestCoupon(t *testing.T) {}\n' });
  await w.step(command("rm -r legacy"), { "legacy/prices.csv": null });
  await w.post("workspace-checkpoints/undo", { confirm: true, actor: "dev" });
  for (const line of ["git status", "grep -r Total .", "go vet ./..."]) await w.step(command(line), {});
  await w.step(command("go generate ./..."), { "cart/prices_gen.go": "package cart\n", "dist/shop": "built" }, { outcome: "failed", exit: 1 });
  await w.step(command("go generate ./...", { attempt: 2 }), { "cart/prices_gen.go": "package cart\n\nconst tea = 300\n" });
  await w.step(agent("Apply a coupon to the total"), { "cart/coupon.go": coupon, "cart/cart.go": cart("\tCoupon Coupon\n", "\treturn sum - c.Coupon.Off(sum)") });

  const open = async (options) => {
    const page = await w.open(browser, options);
    await page.locator(".row .counts").nth(4).waitFor();
    await page.waitForTimeout(500);
    return page;
  };
  await (await open({ deviceScaleFactor: 1.5, viewport: { width: 1280, height: 760 } })).screenshot({ path: fileURLToPath(new URL("../docs/timeline.png", import.meta.url)) });

  const folder = process.argv[2];
  w.write({ "cart/cart.go": "edited by hand\n" });
  w.git("add", "cart/cart.go");
  for (const [size, viewport] of folder ? Object.entries({ wide: { width: 1280, height: 760 }, narrow: { width: 390, height: 760 } }) : []) {
    for (const [colorScheme, locale] of [["light", "en-US"], ["dark", "zh-CN"]]) {
      const page = await open({ viewport, colorScheme, locale });
      const take = async (what) => {
        await page.waitForTimeout(500);
        await page.screenshot({ path: path.join(folder, `${size}-${colorScheme}-${what}.png`) });
      };
      await take("timeline");
      await page.locator(".row").nth(1).click();
      await take("detail");
      await page.locator("#detail .buttons button").nth(1).click();
      await take("conflict");
    }
  }
} finally {
  await browser.close();
  await w.close();
}
