// What is shown, and its boxes and edges.
/* global nodes, users, output, passOrder, firstBad, countBad, brief, titleOf, partsOf, element, add */
/* global fold, layOut, slotsIn, WIDTH, HEIGHT, COLUMN, GAP */
/* exported drawGraph */

const folded = fold(new Set());
const shown = {
  openScopes: /** @type {Set<string>} */ (new Set()),
  boxOf: folded,
  layout: layOut(folded, output),
  step: -1, // It is a place in passOrder, or -1 when every gradient is shown.
  selected: -1,
};

/** The node whose turn it is; those after it in the graph have had theirs. */
function turn() {
  return shown.step < 0 ? -1 : passOrder[shown.step].id;
}

/** What has reached a node by now. @param {GraphNode} node */
function gradientSoFar(node) {
  const parts = shown.step < 0 ? [] : partsOf(node);
  const arrived = parts.filter((part) => part.from >= turn());
  if (arrived.length === parts.length) return brief(node.grad);
  if (arrived.length === 0) return "?";
  if (node.shape.length > 0) return `${arrived.length} of ${parts.length} parts`;
  return `${brief(arrived.reduce((sum, part) => sum + Number(part.flow), 0))} so far`;
}

/** @param {number[]} ids */
function anyHidden(ids) {
  return ids.some((id) => !shown.layout.places.has(shown.boxOf[id]));
}

/** A line of text, squeezed to the width of a box. @param {Element} group @param {string} role @param {number} y @param {string} text */
function drawLine(group, role, y, text) {
  const shortened = text.length > 40 ? `${text.slice(0, 24)}…` : text;
  const line = /** @type {SVGTextElement} */ (add(group, "text", { class: role, x: 8, y }, shortened));
  if (text.length > 12 && line.getComputedTextLength() > WIDTH - 14) {
    line.setAttribute("textLength", String(WIDTH - 14));
    line.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
}

/** @param {Box} box @param {Slot} slot */
function drawBox(box, slot) {
  const { boxOf, layout } = shown;
  const node = nodes[box.id];
  const kind = box.scope ? "scope" : node.op === "parameter" ? "parameter" : node.inputs.length > 0 ? "op" : "data";
  const gradient = gradientSoFar(node);
  const states = {
    selected: box === boxOf[shown.selected],
    active: box === boxOf[turn()],
    waiting: gradient === "?",
    bad: firstBad && countBad(firstBad.in === "value" ? node.value : node.grad) > 0,
    "first-bad": firstBad && box === boxOf[firstBad.node],
  };
  const group = add(element("view"), "g", {
    class: ["node", kind, ...Object.entries(states).filter(([, on]) => on).map(([state]) => state)].join(" "),
    transform: `translate(${slot.x} ${slot.y - HEIGHT / 2})`, "data-id": box.id, tabindex: 0, role: "button",
  });
  const title = box.scope || titleOf(node);
  add(group, "title", {}, title);
  add(group, "rect", { width: WIDTH, height: HEIGHT, rx: kind === "op" ? 12 : 3 });
  const shape = node.shape.length > 0 ? `[${node.shape.join(", ")}]` : "scalar";
  drawLine(group, "title", 17, title);
  drawLine(group, "shape", 31.5, box.scope ? `${shape} · ${box.members.length} nodes` : shape);
  drawLine(group, "value", 46, brief(node.value));
  drawLine(group, "grad", 60.5, node.grad === null ? "" : `grad ${gradient}`);
  if (box.id === output) add(group, "text", { class: "output", x: WIDTH / 2, y: HEIGHT + 16 }, "▲ the output");

  /** @param {number} id */
  const isJoined = (id) => boxOf[id] === box || layout.edges.some((edge) => boxOf[edge.from] === boxOf[id] && boxOf[edge.to] === box);
  if (!node.inputs.every(isJoined)) add(group, "text", { class: "more", x: -14, y: HEIGHT - 6 }, "···");
  if (anyHidden(users[node.id])) add(group, "text", { class: "more", x: WIDTH + 4, y: HEIGHT / 2 - 8 }, "···");
}

/** @param {Edge} edge */
function drawEdge({ to, slots }) {
  let path = "";
  slots.slice(1).forEach((slot, i) => {
    const start = slots[i].x + WIDTH, middle = (start + slot.x) / 2;
    path += `${i === 0 ? "M" : "L"}${start} ${slots[i].y}C${middle} ${slots[i].y} ${middle} ${slot.y} ${slot.x} ${slot.y}`;
  });
  add(element("view"), "path", { class: `edge ${to === turn() ? "active" : shown.step >= 0 && to > turn() ? "done" : ""}`, d: path });
}

/** The gradient that goes back along an edge. @param {Edge} edge */
function drawFlow({ from, slots: [first, second] }) {
  const flows = partsOf(nodes[from]).filter((part) => part.from === turn()).map((part) => brief(part.flow));
  const y = first.y + (first.y > second.y ? HEIGHT / 2 + 15 : -HEIGHT / 2 - 6);
  if (flows.length > 0) add(element("view"), "text", { class: "flow", x: first.x + WIDTH - 25, y }, `← ${flows.join(" + ")}`);
}

/** One outline goes around an open scope's boxes: the fill of each box's cell covers the strokes between them. @param {string} scope */
function drawOutline(scope) {
  const cells = slotsIn(shown.layout.places, scope)
    .map(({ x, y }) => `M${x - (COLUMN - WIDTH) / 2} ${y - HEIGHT / 2 - GAP + 6}h${COLUMN}v${HEIGHT + GAP}h${-COLUMN}z`);
  if (cells.length > 0) add(element("view"), "path", { class: "outline", d: cells.join("") });
}

/** Each open scope gets a button above one of its boxes. */
function drawFoldButtons() {
  const taken = new Set();
  for (const scope of shown.openScopes) {
    const slot = slotsIn(shown.layout.places, scope).find((candidate) => !taken.has(candidate));
    if (!slot) continue;
    taken.add(slot);
    const transform = `translate(${slot.x - 8} ${slot.y - HEIGHT / 2 - 6})`;
    const button = add(element("view"), "g", { class: "fold", transform, "data-scope": scope, tabindex: 0, role: "button" });
    drawLine(button, "label", 0, `⊟ fold ${scope}`);
  }
}

function drawGraph() {
  element("view").replaceChildren();
  shown.openScopes.forEach(drawOutline);
  shown.layout.edges.forEach(drawEdge);
  shown.layout.places.forEach((slot, box) => drawBox(box, slot));
  drawFoldButtons();
  shown.layout.edges.filter((edge) => edge.to === turn()).forEach(drawFlow);
}
