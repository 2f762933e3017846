// Opens dumps in Chromium, and holds them to Graphviz and to the JSON Schema.
// BACKFLOW_BUILD is the build folder; screenshots are left in its tests/graphs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import Ajv from "ajv";
import { chromium } from "playwright-core";

const build = process.env.BACKFLOW_BUILD;
const folder = `${build}/tests/graphs`;
mkdirSync(folder, { recursive: true });
execFileSync(`${build}/tests/write_graphs`, { cwd: folder });
execFileSync(`${build}/examples/housing`, ["--out", folder]);

const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

async function visit(name, check, { width = 1400, ...options } = {}) {
  const page = await browser.newPage({ viewport: { width, height: 640 }, ...options });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith("file:") || problems.push(request.url()));
  await page.goto(`file://${folder}/${name}.html`);
  await check(page, (view = "") => page.screenshot({ path: `${folder}/${name.replace("/", "-")}${view}.png`, fullPage: true }));
  assert.deepEqual(problems, []);
  await page.close();
}
const node = (page, title) => page.locator(".node", { has: page.locator("text.title").getByText(title, { exact: true }) });
const gradient = (page, title) => node(page, title).locator("text.grad").textContent();

test("the lesson's gradient flows back to k", () => visit("lesson", async (page, shoot) => {
  await shoot();
  assert.equal(await page.locator("text.more").count(), 0);
  await page.click("#next");
  assert.equal(await gradient(page, "k"), "grad ?");
  for (let i = 0; i < 7; ++i) await page.keyboard.press("ArrowRight");
  await shoot("-stepping");
  assert.equal(await gradient(page, "k"), "grad -292.19");
  await page.keyboard.press("ArrowLeft");
  assert.equal(await gradient(page, "k"), "grad ?");
  await node(page, "k").click();
  assert.ok(Math.abs(Number(await page.textContent("#gradient")) + 292.1900300395257) < 1e-10);
}));

test("the parts add up where a node is used more than once", () => visit("shared", async (page, shoot) => {
  for (let i = 0; i < 2; ++i) await page.click("#next");
  assert.equal(await gradient(page, "a"), "grad 6 so far");
  for (let i = 0; i < 2; ++i) await page.click("#next");
  await shoot();
  assert.match(await page.textContent("#panel"), /\(6\) \+ \(0.14112\) \+ \(-2.97\) = 3.1711/); // 2a + sin a + a cos a
}));

test("layers fold, and open on a click or a step", () => visit("network", async (page, shoot) => {
  assert.equal(await page.locator(".node.scope").count(), 3);
  await shoot();
  await node(page, "layer3").click();
  assert.equal(await node(page, "layer3.weight").count(), 1);
  await shoot("-open");
  while (await page.isEnabled("#next")) await page.keyboard.press("ArrowRight");
  assert.equal(await page.locator(".node.scope").count(), 0);
  assert.match(await gradient(page, "layer1.weight"), /grad \S+ to \S+/);
}));

test("one click goes to the first NaN", () => visit("nan", async (page, shoot) => {
  await page.click("#bad");
  await shoot();
  assert.equal(await page.textContent(".node.selected.first-bad text.title"), "log");
  const { first_non_finite: found } = JSON.parse(readFileSync(`${folder}/nan.json`, "utf8"));
  assert.equal(await page.textContent("#panel .blame"), found.message);
  assert.match(found.message, /-0\.439/); // The first district with under 4 rooms has 3.561.
}));

test("a large graph shows a part, and can be searched", () => visit("large", async (page, shoot) => {
  assert.match(await page.textContent("#status"), /150,\d+ nodes; 150,\d+ are hidden/);
  await shoot();
  await page.fill("#search", "needle");
  await page.keyboard.press("Enter");
  await shoot("-found");
  assert.equal(await page.textContent(".node.selected text.title"), "needle");
}));

test("the view pans and zooms", () => visit("lesson", async (page) => {
  const before = await node(page, "k").boundingBox();
  await page.mouse.move(700, 70), await page.mouse.down(), await page.mouse.move(730, 70), await page.mouse.up();
  assert.equal(Math.round((await node(page, "k").boundingBox()).x - before.x), 30);
  await page.dispatchEvent("#canvas", "wheel", { deltaY: -300 });
  assert.ok((await node(page, "k").boundingBox()).width > 1.5 * before.width);
}));

test("a hostile name stays text", () => visit("hostile", async (page) => {
  await page.click("#next");
  await node(page, '</script><b>"\\').click();
  assert.equal(await page.locator("b, img").count(), 0);
}));

test("the housing report shows the graph", () => visit("report", async (page, shoot) => {
  assert.equal(await gradient(page.frames()[1], "k"), "grad -292.19");
  await shoot();
}));

test("a step shows the local slope, and the parts that are added up", () => visit("lesson", async (page, shoot) => {
  const stepTo = async (op) => {
    do await page.keyboard.press("ArrowRight");
    while (!(await page.textContent("#panel h2")).endsWith(op));
    return page.textContent("#panel");
  };
  assert.match(await stepTo(": add"), /To b: .* local slope \(all 1\).* 506 such parts are added up: -45\.066/);
  assert.match(await stepTo(": multiply"), /To k: .* local slope \(RM, 3\.56 to 8\.78\).* added up: -292\.19/);
  await shoot("-slopes");
  assert.equal(await node(page, "divide").locator("text.output").count(), 1);
}));

test("a NaN that reaches nothing is not blamed", () => visit("masked", async (page) => {
  assert.ok(await page.isHidden("#bad"));
}));

test("search finds the exact name first, and the keys go on working", () => visit("weights", async (page) => {
  const find = async (name) => {
    await page.keyboard.press("/");
    await page.keyboard.type(name);
    await page.keyboard.press("Enter");
    assert.equal(await page.textContent(".node.selected:focus text.title"), name);
  };
  await find("w12");
  await page.locator("#panel").evaluate((panel) => (panel.scrollTop = 99));
  await find("w1");
  assert.equal(await page.locator("#panel").evaluate((panel) => panel.scrollTop), 0);
  await page.keyboard.press("Enter");
  assert.match(await page.textContent("#status"), /Match 2 of 5/);
  await find("rounded");
  assert.equal(await page.textContent("#value"), "0.41");
  assert.equal(await node(page, "price").locator("text.value").textContent(), "299626");
  await page.keyboard.press("ArrowRight");
  assert.match(await page.textContent("#panel h2"), /Step 1 /);
  await page.click("#search");
  await page.keyboard.press("Escape");
  await page.keyboard.press("ArrowRight");
  assert.match(await page.textContent("#panel h2"), /Step 2 /);
}));

for (const width of [390, 500, 1280]) {
  test(`an open layer is in view, and folds alone, at ${width} px`, () => visit("network", async (page, shoot) => {
    await node(page, "layer2").dispatchEvent("click");
    await shoot(`-open-${width}`);
    const weight = await node(page, "layer2.weight").boundingBox(), canvas = await page.locator("#canvas").boundingBox();
    assert.ok(weight.x >= 0 && weight.x + weight.width <= width);
    assert.ok(weight.y >= canvas.y && weight.y + weight.height <= canvas.y + canvas.height);
    assert.ok((await page.locator("#legend").boundingBox()).y >= canvas.y + canvas.height - 1);
    assert.equal(await page.locator(".outline").count(), 1);
    await page.click(".fold");
    assert.equal(await page.locator(".node.scope").count(), 3);
  }, { width }));

  for (const colorScheme of ["light", "dark"]) {
    test(`the ${colorScheme} report fits ${width} px`, () => visit("report", async (page, shoot) => {
      await shoot(`-${width}-${colorScheme}`);
      const widths = await page.locator("html, .table").evaluateAll((all) => all.map((box) => box.scrollWidth - box.clientWidth));
      assert.equal(Math.max(...widths), 0);
      for (const frame of page.frames()) {
        const heights = await frame.locator("text").evaluateAll((all) => all.filter((text) => text.checkVisibility())
          .map((text) => parseFloat(text.computedStyleMap().get("font-size")) * text.getScreenCTM().d));
        assert.ok(Math.min(...heights) >= 10);
        const ink = await frame.locator("text").first().evaluate((text) => String(text.computedStyleMap().get("fill")));
        assert.equal(ink, colorScheme === "dark" ? "rgb(230, 235, 241)" : "rgb(29, 39, 51)");
      }
    }, { width, colorScheme }));
  }
}

test("two fingers zoom", () => visit("lesson", async (page) => {
  const before = await node(page, "divide").boundingBox();
  const session = await page.context().newCDPSession(page);
  for (const [type, x] of [["touchStart", 200], ["touchMove", 250], ["touchMove", 300]]) {
    await session.send("Input.dispatchTouchEvent", { type, touchPoints: [{ x: 100, y: 300 }, { x, y: 300 }] });
  }
  await page.screenshot(); // It waits for a frame, with which the moves arrive.
  assert.ok((await node(page, "divide").boundingBox()).width > 1.5 * before.width);
}, { width: 390, hasTouch: true }));

test("the wheel scrolls the report past its graph, and zooms that with Ctrl", () => visit("report", async (page) => {
  const graph = page.frames()[1], camera = await graph.getAttribute("#view", "transform");
  const wheel = (ctrlKey) => graph.locator("#canvas").evaluate((canvas, ctrlKey) =>
    canvas.dispatchEvent(new globalThis.WheelEvent("wheel", { deltaY: 100, ctrlKey, cancelable: true })), ctrlKey);
  assert.equal(await wheel(false), true);
  assert.equal(await graph.getAttribute("#view", "transform"), camera);
  assert.equal(await wheel(true), false);
  assert.notEqual(await graph.getAttribute("#view", "transform"), camera);
}));

test("plots of hourly timestamps can be read", async () => {
  const rows = Array.from({ length: 12000 }, (_, i) => `${1.7e12 + i},${i % 24},${(i % 24) + (i % 3)}`);
  writeFileSync(`${folder}/hours.csv`, `time,hour,load\n${rows.join("\n")}\n`);
  for (const x of ["time", "hour"]) execFileSync(`${build}/examples/housing`, ["hours.csv", "--x", x, "--y", "load", "--out", x], { cwd: folder });
  await visit("time/report", async (page, shoot) => {
    await shoot();
    const ticks = await page.locator(".plot").first().locator("text.x").allTextContents();
    assert.equal(new Set(ticks).size, ticks.length);
    assert.ok(Number(ticks[0]) <= 0 && Number(ticks.at(-1)) >= 11999);
    assert.equal(await page.locator(".plot p.x").first().textContent(), "time minus 1700000000000");
  }, { width: 390 });
  await visit("hour/report", async (page, shoot) => {
    await shoot();
    assert.equal(await page.locator(".plot").first().locator(".dots path").count(), 24);
    assert.match(await page.textContent("body"), /a random 2000 of 12000; larger dots stand for more rows.*coincides.*log scale/s);
  });
});

test("dumps hold to the schema, and Graphviz draws them", () => {
  const read = (path) => JSON.parse(readFileSync(path, "utf8"));
  const validate = new Ajv().compile(read(new URL("../../docs/graph.schema.json", import.meta.url)));
  for (const name of ["lesson", "network", "nan", "hostile"]) {
    assert.ok(validate(read(`${folder}/${name}.json`)), JSON.stringify(validate.errors));
    const picture = execFileSync("dot", ["-Tsvg", `${folder}/${name}.dot`]).toString();
    assert.ok(picture.includes(name === "hostile" ? "&lt;/script&gt;&lt;b&gt;&quot;\\" : "MEDV [506]"));
  }
  assert.ok(!validate({ ...read(`${folder}/lesson.json`), nodes: [{ id: 0 }] }));
});
